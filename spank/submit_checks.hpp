// What can be noticed at submit time. It is best effort: the checks at the job's start are exact.
#pragma once

#include "plan/plan.hpp"

namespace stagehand::spank {

// Warns of inputs that match nothing yet.
Result<> check_submission(Plan& plan);

}  // namespace stagehand::spank
