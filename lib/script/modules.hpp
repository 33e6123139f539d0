// Environment modules: what a "module" command does to the variables.
#pragma once

#include "sys/environment.hpp"

namespace stagehand {

// Obeys the lines of a Lua or Tcl module file that set variables to plain values.
void apply_module_file(std::string_view contents, Environment& variables);

// For the words of a "module" or "ml" command. What cannot be followed leaves a list untold.
void apply_module_command(const Strings& words, Environment& variables);

}  // namespace stagehand
