// Running Slurm's own commands. Unlike libslurm, their output is the same from release to release.
#pragma once

#include "sys/result.hpp"
#include "sys/strings.hpp"

namespace stagehand {

// The lines that it prints about the local cluster, whatever defaults the caller's environment
// sets.
Result<Strings> ask_slurm(Strings arguments);

}  // namespace stagehand
