// From the start of a task that has its scratch, to the return of its results.
#pragma once

#include "job/supervisor.hpp"
#include "job/task_start.hpp"

namespace stagehand {

// `let_start` lets the task, which has been waiting, run its command.
Outcome supervise(const TaskRequest& request, const Config& config, const Role& role,
                  TaskStart& start, Supervisor& supervisor, const std::function<void()>& let_start);

}  // namespace stagehand
