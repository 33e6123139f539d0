// What activating a conda environment or a venv does to a shell's variables.
#pragma once

#include "sys/environment.hpp"

namespace stagehand {

// An empty prefix is an environment that cannot be told.
void activate(const std::string& prefix, Environment& variables);

// For the words of a "source" command, the file's full path first. Gives false if the file is
// neither conda's nor a venv's.
bool source_activation(const Strings& words, Environment& variables);

// For the words of a conda or mamba command. Gives the command that "conda run" would run, in the
// variables as they are left.
Strings apply_conda_command(const Strings& words, Environment& variables);

}  // namespace stagehand
