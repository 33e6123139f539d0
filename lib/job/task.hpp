// The program's life beside one task of a Slurm step.
#pragma once

#include "store/task_request.hpp"
#include "sys/fd.hpp"

namespace stagehand {

// Prepares the task and answers it through `reply`. As its supervisor it then waits for it,
// returns the results and exits as the task did; otherwise it returns.
void attend_task(const TaskRequest& request, Fd reply, Fd room, Fd overlays);

}  // namespace stagehand
