// What happens, as the user, between Slurm's forking of a task and its command.
#pragma once

#include <memory>

#include "broadcast/leader.hpp"
#include "job/role.hpp"
#include "job/view/overlays.hpp"

namespace stagehand {

struct TaskStart {
  TaskReply reply;
  std::optional<Workspace> workspace;  // set if the task has a scratch that is ready
  Fd alive;
  Overlays overlays;
  Fd socket;                       // to the task, which tells on it of the view that it has entered
  std::unique_ptr<Leader> leader;  // if this task has staged the job's other nodes
};

// Checks the GPU, and stages the inputs unless another task has. Says what went wrong.
// For `room`, see OpenedRun.
TaskStart start_task(const TaskRequest& request, const Config& config, const Role& role, Fd room,
                     const std::atomic<bool>* stop = nullptr);

}  // namespace stagehand
