// A step with an agent on each of some nodes. Slurm carries all that they say, and sbcast what is
// large.
#pragma once

#include <deque>

#include "broadcast/node_set.hpp"
#include "broadcast/parcel.hpp"
#include "broadcast/protocol.hpp"
#include "slurm/requeue.hpp"
#include "sys/process.hpp"

namespace stagehand {

// The code of an error that a node has reported as its reason for not starting.
inline constexpr int kNodeRefused = ENODEV;

class AgentStep {
 public:
  // `environment` is that of the step. Its own files go in `work`. `fault` takes the nodes
  // that cannot be staged for reasons of their own.
  static Result<AgentStep> start(const std::vector<Component>& components,
                                 const Environment& environment, const std::string& work,
                                 AgentRequest greeting, NodeFault& fault);
  AgentStep(AgentStep&&) noexcept = default;
  AgentStep& operator=(AgentStep&&) = default;
  AgentStep(const AgentStep&) = delete;
  AgentStep& operator=(const AgentStep&) = delete;
  // Passes on what the agents have said, each line once.
  ~AgentStep();

  // An answer from each node. After a failure here, the step is of no more use.
  Result<std::vector<AgentReply>> ask(const AgentRequest& request);
  // The same, and it fails if any of them does.
  Result<> tell(const AgentRequest& request);
  // Announces the parcel with `request`, to whose words the bytes that it takes are added.
  Result<> send(AgentRequest request, const Parcel& parcel);

 private:
  struct Srun {
    Component component;
    Conversation process;
    Fd errors;
    std::string step{};
    std::string unread{};
  };

  AgentStep() = default;
  Result<> listen(Srun& srun, std::vector<AgentReply>& answers);
  Failure lose(Srun& srun);
  Result<> broadcast(const std::string& file, uint64_t bytes);

  std::deque<Srun> sruns_;
  Environment environment_;
  std::string spool_;
  std::string landing_;
  NodeFault* fault_ = nullptr;
  Strings said_;
  bool is_lost_ = false;
};

}  // namespace stagehand
