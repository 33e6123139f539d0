// Environment modules: what a "module" command does to the variables, and what a name gives away.
#pragma once

#include "gpu/software/software.hpp"
#include "sys/environment.hpp"

namespace stagehand {

// From a name such as "CUDA/11.7.0" or "PyTorch/2.1.2-foss-2022b".
std::optional<Build> build_of_module(const std::string& name);

// Those in $LOADEDMODULES, the last loaded first.
std::vector<Use> module_uses(const Environment& variables);

// Obeys the lines of a Lua or Tcl module file that set variables to plain values.
void apply_module_file(std::string_view contents, Environment& variables);

// For the words of a "module" or "ml" command. What cannot be followed leaves a list untold.
void apply_module_command(const Strings& words, Environment& variables);

}  // namespace stagehand
