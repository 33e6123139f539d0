// Which nodes work in one directory with this task, and which of them is the first.
#pragma once

#include "job/nodes/crew.hpp"
#include "plan/plan.hpp"
#include "store/task_request.hpp"

namespace stagehand {

struct Company {
  int64_t nodes = 1;
  std::vector<Party> others{};  // those that this task has to stage
  Strings order{};              // all of them
  bool is_led = false;          // another task is about to stage this node
};

Company company_of(const TaskRequest& request, const Plan& plan);

}  // namespace stagehand
