// Inputs that no option lists: small things in the origin that a job's script names.
#pragma once

#include "plan/plan.hpp"
#include "script/path_hints.hpp"

namespace stagehand {

inline constexpr uint64_t kMostImpliedFiles = 1000;
inline constexpr uint64_t kMostImpliedBytes = 64U << 20U;

struct Implied {
  Strings paths;      // relative to the origin; together they are within the limits
  Strings too_large;  // and not covered by the plan
};

// Shell scripts among them are read in turn, and a Python program brings the modules beside it.
Implied implied_inputs(const PathHints& path_hints, const Plan& plan,
                       const Environment& environment, const std::string& origin);
// The warning for those that are too large.
std::string too_large_to_stage(const Strings& paths);

// Refuses a path through "..", which in scratch would lead to the node's own disk.
Result<> check_stays_inside(const PathHints& path_hints);

}  // namespace stagehand
