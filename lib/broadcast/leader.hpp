// The first node's work for a job's other nodes: one step before the job's command, which gives
// them the inputs, and one after it, in which they return their results. In between, the nodes
// share nothing.
#pragma once

#include "broadcast/agent_step.hpp"
#include "stage/in/locked_cache_entry.hpp"
#include "stage/transfer.hpp"

namespace stagehand {

class Leader {
 public:
  Leader(const TaskRequest& request, NodeSet nodes) : request_(request), nodes_(std::move(nodes)) {}

  // Has the others begin their staging. Gives false if each has to stage itself instead.
  Result<bool> greet(const Workspace& workspace);
  // When this node has the inputs that all get. The caller holds the workspace's lock.
  // `mentioned` are the paths that the script names.
  Result<> stage_others(const Workspace& workspace, const Strings& mentioned);
  // Has the others return their results, and fails if any of them does. If Slurm is ending the job,
  // it may allow no step; each node's epilog then does its own part.
  Result<> conclude_others(Workspace& workspace);

  [[nodiscard]] const NodeFault& fault() const { return fault_; }

 private:
  Result<AgentStep> call(const Workspace& workspace, const std::vector<Component>& components,
                         const AgentRequest& greeting);
  Result<> send_version(const Workspace& workspace, AgentStep& step, const CacheVersion& version);
  Result<> send_inputs(const Workspace& workspace, AgentStep& step);

  const TaskRequest& request_;
  NodeSet nodes_;
  NodeFault fault_;
  std::optional<AgentStep> staging_;
};

}  // namespace stagehand
