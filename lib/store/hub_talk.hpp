// What is asked of the hub, the process on a job's first node that speaks to its other nodes. It
// listens at work/hub, and is asked by the supervisor and by each srun.
#pragma once

#include "slurm/requeue.hpp"
#include "sys/process.hpp"
#include "sys/record.hpp"
#include "sys/sockets.hpp"

namespace stagehand {

inline constexpr const char* kHubName = "hub";
inline constexpr const char* kHoldName = "hold";  // see job/nodes/launcher_hold.hpp

inline constexpr const char* kHubHasEnded =
    "the process that exchanges files with the job's other nodes has ended";

enum class HubErrand : uint8_t {
  greet,
  stage,
  before_step,
  after_step,
  conclude,
  conclude_at_once
};

inline Strings names_of(HubErrand /*any*/) {
  return {"greet", "stage", "before_step", "after_step", "conclude", "conclude_at_once"};
}

struct HubRequest {
  HubErrand errand = HubErrand::greet;
  Strings words{};

  static void members(auto& self, auto each) {
    each("errand", self.errand);
    each("word", self.words);
  }
};

struct HubReply {
  std::string said;
  std::string failure;
  NodeFault fault;

  static void members(auto& self, auto each) {
    each("said", self.said);
    each("failure", self.failure);
    each("unfit", self.fault.nodes);
    each("may_pass", self.fault.may_pass);
  }
};

// What the hub has to say goes to the caller's standard error.
inline Result<> ask_hub(const Fd& hub, const HubRequest& request, NodeFault* fault = nullptr) {
  const std::string line = exchange_lines(hub.get(), encode_record(request));
  if (line.empty()) return fail("{}", kHubHasEnded);
  const HubReply reply =
      TRY(decode_record<HubReply>(line, "the answer about the job's other nodes"));
  if (fault != nullptr && !reply.failure.empty()) *fault = reply.fault;
  best_effort(write_all(2, reply.said, "standard error"));
  return reply.failure.empty() ? Result<>{} : fail("{}", reply.failure);
}

// A job with one node has no hub.
inline Result<> tell_hub(const std::string& address, HubErrand errand) {
  const auto hub = connect_to(address);
  // One that was killed has left its socket.
  if (!hub && hub.error().code == ECONNREFUSED) return fail("{}", kHubHasEnded);
  return hub ? ask_hub(*hub, {errand}) : Result<>{};
}

}  // namespace stagehand
