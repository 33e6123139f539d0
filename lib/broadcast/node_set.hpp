// The nodes that a plan gives a scratch, and which of them reads the inputs for all.
#pragma once

#include "plan/plan.hpp"
#include "store/task_request.hpp"

namespace stagehand {

// The nodes of one component of a job.
struct Component {
  Strings nodes;
  std::optional<int> het_group{};
};

struct NodeSet {
  Strings all{};                    // in the job's order; empty if there is only one
  std::vector<Component> others{};  // those that this task has to stage
  bool is_led = false;              // another task is about to stage this node
};

NodeSet node_set_of(const TaskRequest& request, const Plan& plan);

}  // namespace stagehand
