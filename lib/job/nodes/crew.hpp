// A step with an agent on each of some nodes. Slurm carries all that they say, and sbcast what is
// large.
#pragma once

#include <deque>

#include "job/nodes/crew_talk.hpp"
#include "slurm/requeue.hpp"
#include "stage/nodes/parcel.hpp"
#include "sys/process.hpp"

namespace stagehand {

// The nodes of one component of a job.
struct Party {
  Strings nodes;
  std::optional<int> component{};
};

// The code of an error that a node has reported as its reason for not starting.
inline constexpr int kNodeRefused = ENODEV;

class Crew {
 public:
  // `environment` is that of the step. Its own files go in `work`. `fault` takes the nodes
  // that cannot be staged for reasons of their own.
  static Result<Crew> start(const std::vector<Party>& parties, const Environment& environment,
                            const std::string& work, CrewOrder greeting, NodeFault& fault);
  Crew(Crew&&) noexcept = default;
  Crew& operator=(Crew&&) = default;
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;
  ~Crew();

  // An answer from each node. After a failure here, the crew is of no more use.
  Result<std::vector<CrewAnswer>> ask(const CrewOrder& order);
  // The same, and it fails if any of them does.
  Result<> tell(const CrewOrder& order);
  // Announces a parcel with `order`, and sends what `pack` writes.
  Result<> send(const CrewOrder& order, const Anchors& anchors,
                const std::function<Result<>(ParcelWriter&)>& pack, bool may_broadcast = true);

  [[nodiscard]] bool is_lost() const { return is_lost_; }
  // What the agents have said since the last call, each line once.
  std::string take_said();

 private:
  struct Squad {
    Party party;
    Conversation srun;
    Fd errors;
    std::string step{};
    std::string unread{};
  };

  Crew() = default;
  Result<> listen(Squad& squad, std::vector<CrewAnswer>& answers);
  Failure lose(Squad& squad);
  Result<> broadcast(const std::string& file, uint64_t bytes);

  std::deque<Squad> squads_;
  Environment environment_;
  std::string spool_;
  std::string landing_;
  NodeFault* fault_ = nullptr;
  Strings said_;
  bool is_lost_ = false;
};

}  // namespace stagehand
