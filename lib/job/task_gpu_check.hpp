// The GPU check, as a starting task makes it.
#pragma once

#include "config/config.hpp"
#include "job/role.hpp"
#include "plan/plan.hpp"
#include "store/task_request.hpp"

namespace stagehand {

// Prints the warnings that the job has not had yet. Sets the reply's exit code if it must not run.
void check_gpu(const TaskRequest& request, const Config& config, const Role& role, const Plan& plan,
               TaskReply& reply);

}  // namespace stagehand
