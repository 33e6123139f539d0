// What a job does that bears on staging, as far as its command and scripts show.
#pragma once

#include "sys/strings.hpp"

namespace stagehand {

struct Habits {
  Strings environments;   // the prefixes of the Python environments that it runs programs from
  std::string sharer;     // a program that works with other jobs through the directory
  bool installs = false;  // packages
  // After it has run a program, it runs one that would take a link for the file itself.
  bool handles_links = false;
};

// Whether it is a workflow driver, or takes a lock: both talk to other jobs through files.
bool shares_directory(std::string_view command);
// Whether it stores, moves, removes or passes over a symbolic link, where others would follow it.
bool handles_links(const Strings& words);
// The same for a command in a "$(...)" among these words, and for a Python program.
bool substitutes_links(const Strings& typed);
bool python_handles_links(std::string_view source);

}  // namespace stagehand
