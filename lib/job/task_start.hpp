// What happens, as the user, between Slurm's forking of a task and its command.
#pragma once

#include "stage/transfer.hpp"
#include "store/requests.hpp"

namespace stagehand {

struct TaskStart {
  TaskReply reply;
  std::optional<Workspace> workspace;  // set if the task has a scratch that is ready
};

// Checks the GPU, and stages the inputs unless another task has. Says what went wrong.
TaskStart start_task(const TaskRequest& request, const Config& config);

}  // namespace stagehand
