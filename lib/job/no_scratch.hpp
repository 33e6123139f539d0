// A job that only mounts copies needs no scratch to be right, so a node's bad disk does not stop
// it.
#pragma once

#include "job/role.hpp"
#include "plan/plan.hpp"
#include "store/task_request.hpp"

namespace stagehand {

// Whether that is so for a task whose start has failed.
bool can_do_without_scratch(const TaskRequest& request, const Role& role, const Plan& plan,
                            const Error& failure);

// The variables for a task of such a job. It and its steps go on as if the job had no --stage
// option.
Environment go_without_scratch(const TaskRequest& request, const Plan& plan,
                               const std::string& directory);
// For a batch script that has ended, with the variables that it was given.
void clean_up_without_scratch(const Environment& variables);

}  // namespace stagehand
