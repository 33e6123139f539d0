// Which parts of an environment a user's jobs use. The record lies in the user's home, so every
// node has it. It is only a hint: a job reads what it leaves out from the real environment.
#pragma once

#include <set>

#include "stage/context.hpp"

namespace stagehand {

// What one job has seen. A part is a directory or a large file, by its name in the environment.
struct Observation {
  std::set<std::string> used{};  // with the directories above them
  Strings copied{};              // the costliest first; none if some use may have been missed
  bool was_altered = false;      // the job wrote there, so later ones need all of it
};

// The parts that a copy should leave out.
Strings unused_parts(const Context& context, const std::string& prefix);
Result<> note_observation(const Context& context, const std::string& prefix,
                          const Observation& seen);

}  // namespace stagehand
