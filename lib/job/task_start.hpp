// What happens, as the user, between Slurm's forking of a task and its command.
#pragma once

#include <memory>

#include "broadcast/leader.hpp"
#include "job/view/overlays.hpp"
#include "stage/transfer.hpp"
#include "store/task_request.hpp"

namespace stagehand {

struct TaskStart {
  TaskReply reply;
  std::optional<Workspace> workspace;  // set if the task has a scratch that is ready
  Fd alive;
  Overlays overlays;
  std::unique_ptr<Leader> leader;  // if this task has staged the job's other nodes
  bool is_visiting = false;        // its caller goes on in the real directory
  bool is_outermost = true;        // it was not called from this scratch
};

// What only the caller knows.
struct Setting {
  Fd room{};  // see OpenedRun
  const std::atomic<bool>* stop = nullptr;
  std::string directory{};  // default: the process's own
  Strings roots{};          // to try before $TMPDIR, for a scratch that the user keeps
  bool has_epilog = true;
  bool keeps_alive = true;
  // For an agent: the first node's context, and what fills the scratch in place of the plan.
  const Context* first = nullptr;
  std::function<Result<>(const Job&, const Environment&)> fill{};
};

// Checks the GPU, and stages the inputs unless another task has. Says what went wrong.
TaskStart start_task(const TaskRequest& request, const Config& config, Setting setting);

}  // namespace stagehand
