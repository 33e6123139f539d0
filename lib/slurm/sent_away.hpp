// A note in the user's home, of the starts at which a job was requeued before its script had run.
// Slurm counts those as restarts, and a job has no field in which they could be counted.
#pragma once

#include "sys/environment.hpp"
#include "sys/result.hpp"

namespace stagehand {

// Slurm's own count, where the script has been given a lower one.
inline constexpr const char* kAllRestarts = "SLURM_STAGEHAND_RESTARTS";

// It tells the runs of a job apart, so it includes those starts.
int64_t restarts_of(const Environment& job);

struct SentAway {
  int64_t moves = 0;  // to get to another node
  int64_t waits = 0;  // for room
  Strings nodes{};    // that it was kept off

  static void members(auto& self, auto each) {
    each("moves", self.moves);
    each("waits", self.waits);
    each("node", self.nodes);
  }

  static SentAway of(const Environment& job);
  [[nodiscard]] Result<> save(const Environment& job) const;
};

// What a batch script has to be given, so that it counts only the runs that began. An empty value
// unsets its variable.
Environment restart_variables(const Environment& job);

}  // namespace stagehand
