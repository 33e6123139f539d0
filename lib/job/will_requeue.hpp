// Whether Slurm will run a job again, as far as can be told when its command has ended.
#pragma once

#include "job/role.hpp"
#include "job/supervisor.hpp"
#include "stage/checkpoint/resume.hpp"

namespace stagehand {

WillRequeue will_requeue(const TaskRequest& request, const Role& role, const Outcome& outcome,
                         bool was_told_to_end);

}  // namespace stagehand
