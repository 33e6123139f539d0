// The relative paths that a script may use, and where it goes. Nothing is run.
#pragma once

#include "sys/environment.hpp"

namespace stagehand {

struct PathHints {
  Strings paths;        // any word that could be one, globs too; but not what is only written over
  Strings appended{};   // those of them that are only ever the target of ">>"
  std::string above{};  // a path through "..", from the directory that the script starts in
  std::string leaving{};  // the command by which it moves to `origin` and stays there
};

PathHints path_hints_in(std::string_view script, const Environment& environment,
                        const std::string& origin);
// The same for a command's own words.
PathHints path_hints_in(const Strings& words, const Environment& environment,
                        const std::string& origin);

}  // namespace stagehand
