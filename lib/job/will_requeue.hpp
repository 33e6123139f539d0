// Whether Slurm will run a job again, as far as can be told when its command has ended.
#pragma once

#include "job/supervise.hpp"
#include "store/task_request.hpp"

namespace stagehand {

// The epilog knows of any other requeue, but "sbatch --wait" does not wait for it.
WillRequeue step_will_requeue(const TaskRequest& request, const Outcome& outcome,
                              bool was_told_to_end);
// For "stagehand run", which has no epilog.
WillRequeue command_will_requeue(const Environment& environment, const Outcome& outcome,
                                 bool was_told_to_end);

}  // namespace stagehand
