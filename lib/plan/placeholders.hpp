// The parts of a path that are known only in the job: ~, $NAME and Slurm's file name fields.
#pragma once

#include "sys/environment.hpp"
#include "sys/result.hpp"

namespace stagehand {

// Gives a pattern in which each value is escaped, so that it stays text. Fields come from Slurm's
// variables (SLURM_JOB_ID and so on).
Result<std::string> fill_placeholders(std::string_view pattern, const Environment& environment);

// Checks their spelling, and gives the pattern with a plain letter for each.
Result<std::string> check_placeholders(std::string_view pattern);

// The names of the variables that filling the pattern reads.
Strings placeholder_variables(std::string_view pattern);

// Whether it means something else on each node.
bool is_per_node(std::string_view pattern);

}  // namespace stagehand
