// What a node has changed since the last step, on its way to the others. The caller holds the
// workspace's lock.
#pragma once

#include "stage/nodes/agreement.hpp"
#include "stage/transfer.hpp"

namespace stagehand {

class Outgoing {
 public:
  // A file that is being written waits for a later time, unless it is the script's own and small.
  static Result<Outgoing> find(const Job& job, Agreement& agreement);

  [[nodiscard]] bool empty() const { return changes_.empty(); }
  [[nodiscard]] uint64_t bytes() const;
  // Copies the largest files to `directory`, until the rest take no more than `most`. They travel
  // as links to there. Gives how many.
  Result<uint64_t> set_down(const std::string& directory, uint64_t most);
  Result<> pack(ParcelWriter& parcel);
  // When the parcel has arrived. The first node then delivers what it has been given.
  Result<> confirm();

 private:
  struct Change : Difference {
    std::string link{};
    std::optional<Contents> sent{};
  };

  Outgoing(const Job& job, Agreement& agreement)
      : job_(&job), agreement_(&agreement), scratch_(job.workspace.scratch()) {}
  [[nodiscard]] std::optional<bool> growth_of(const Change& change) const;

  const Job* job_;
  Agreement* agreement_;
  std::string scratch_;
  std::vector<Change> changes_;
};

}  // namespace stagehand
