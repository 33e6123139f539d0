// What a job does that bears on staging, as far as its command and scripts show.
#pragma once

#include "sys/strings.hpp"

namespace stagehand {

struct Habits {
  Strings environments;   // the prefixes of the Python environments that it runs programs from
  std::string sharer;     // a program that works with other jobs through the directory
  bool installs = false;  // packages
};

// Whether it is a workflow driver, or takes a lock: both talk to other jobs through files.
bool shares_directory(std::string_view command);

}  // namespace stagehand
