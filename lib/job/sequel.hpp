// Whether Slurm will run a job again, as far as can be told when its command has ended.
#pragma once

#include "job/see_through.hpp"
#include "store/task_request.hpp"

namespace stagehand {

// The epilog knows of any other requeue, but "sbatch --wait" does not wait for it.
Sequel sequel_of_step(const TaskRequest& request, const Outcome& outcome, bool was_told_to_end);
// For "stagehand run", which has no epilog.
Sequel sequel_of_command(const Environment& environment, const Outcome& outcome,
                         bool was_told_to_end);

}  // namespace stagehand
