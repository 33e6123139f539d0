// The first node's work for a job's other nodes. It is done in the hub.
#pragma once

#include "job/nodes/company.hpp"
#include "stage/nodes/agreement.hpp"
#include "stage/transfer.hpp"

namespace stagehand {

class Fleet {
 public:
  Fleet(const Job& job, const TaskRequest& request, Company company);

  // Has the others begin their staging. Fails only if one of them cannot.
  Result<> greet(const Context& context);
  // When this node has the inputs that all share. The supervisor holds the workspace's lock.
  Result<> stage(const Strings& mentioned);
  // Before and after each step.
  Result<> scatter();
  Result<> gather_after_step();
  // Has the others return their results. It fails also for what has gone wrong earlier.
  Result<> conclude(bool may_call_again);

  [[nodiscard]] const NodeFault& fault() const { return fault_; }

 private:
  Result<Crew> call(const std::vector<Party>& parties, const CrewOrder& greeting);
  Result<> be_in_touch();
  Result<> send_versions();
  Result<> send_inputs();
  Result<> gather();
  [[nodiscard]] uint64_t room_to_gather() const;
  Result<Strings> take(const CrewAnswer& answer);
  void pass_on_what_was_said();

  const Job& job_;
  const TaskRequest& request_;
  Company company_;
  NodeFault fault_;
  std::optional<Crew> crew_;
  std::optional<Agreement> agreement_;
  Strings sent_versions_;
  bool is_apart_ = false;  // no step could be started, so each node is by itself
  bool has_conflicts_ = false;
  bool has_missed_files_ = false;
  bool has_linked_ = false;
  int gatherings_ = 0;
};

}  // namespace stagehand
