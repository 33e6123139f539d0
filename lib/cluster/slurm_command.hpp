// Running Slurm's own commands. Unlike libslurm, their output is the same from release to release.
#pragma once

#include <map>

#include "sys/result.hpp"
#include "sys/strings.hpp"

namespace stagehand {

// Where a command of Slurm's is, or else its bare name.
std::string slurm_program(const std::string& name);

// The lines that it prints about the local cluster, whatever defaults the caller's environment
// sets.
Result<Strings> ask_slurm(Strings arguments);

// A row for each job in the queue, by squeue's --Format names. What is unset is empty. Only the
// last column may hold free text.
using QueueRow = std::map<std::string, std::string>;
Result<std::vector<QueueRow>> ask_queue(const Strings& columns, const Strings& selection = {});

}  // namespace stagehand
