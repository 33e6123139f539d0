// What can be noticed at submit time. It is best effort: the checks at the job's start are exact.
#pragma once

#include "plan/plan.hpp"
#include "spank/spank.hpp"

namespace stagehand::spank {

// Refuses what is certain to fail. Warns of inputs that match nothing yet, and of GPU options that
// no policy will act on.
Result<> check_submission(const Plan& plan, const Settings& settings);

// Puts what the software is built for in place of --gpu-arch=auto, or warns that it cannot.
void resolve_auto(Plan& plan, const Settings& settings);

}  // namespace stagehand::spank
