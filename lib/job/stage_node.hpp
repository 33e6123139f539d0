// Making a node's scratch ready, which the first task or agent to arrive does for all.
#pragma once

#include <memory>

#include "broadcast/leader.hpp"
#include "job/role.hpp"

namespace stagehand {

// Calls `stage` unless the scratch is ready, and loads the run's context, which must suit `plan`.
Result<> stage_or_join(Workspace& workspace, const TaskRequest& request, const Role& role,
                       const Plan& plan, const std::function<Result<>()>& stage);

// A task's `stage`. It leaves in `leader` its link to the nodes that it has staged too, and adds to
// `told` the variables that the task is to get.
Result<> stage_node(const Job& job, const TaskRequest& request, const Role& role, const Plan& plan,
                    const NodeSet& nodes, std::unique_ptr<Leader>& leader, Environment& told);

// The two parts of that which an agent shares. The first starts the context afresh, and the second
// gives the environment that the task will have.
Result<> begin_staging(Workspace& workspace, const TaskRequest& request, const Role& role,
                       const Plan& plan);
Result<Environment> settle_scratch(const Job& job, const TaskRequest& request, const Role& role);

// Empty unless the job might have better luck on another node.
NodeFault fault_behind(const Error& error, const std::string& node);

}  // namespace stagehand
