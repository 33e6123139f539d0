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

}  // namespace stagehand
