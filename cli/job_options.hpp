// The options of a job, as parameters of a command.
#pragma once

#include "cli/command.hpp"
#include "plan/plan.hpp"

namespace stagehand::cli {

std::vector<Parameter> job_parameters();

// Adds those of the call to the plan. The error names the option.
Result<> apply_job_options(Plan& plan, const Call& call);

}  // namespace stagehand::cli
