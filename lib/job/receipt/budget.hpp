// Keeps sampling to a share of one processor.
#pragma once

#include "sys/clock.hpp"

namespace stagehand {

// Together these stay under 0.5%.
inline constexpr double kShareForProcesses = 0.0025;
inline constexpr double kShareForFiles = 0.001;
inline constexpr double kShareForGpus = 0.0005;

// The advance lets a short job be sampled often.
inline bool is_within_share(Clock::duration spent, Clock::duration elapsed, double share) {
  return spent <= (10s + elapsed) * share;
}

}  // namespace stagehand
