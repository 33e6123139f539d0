// The paths that --stage-data names.
#pragma once

#include "plan/plan.hpp"

namespace stagehand {

// Absolute, with their links as typed. An entry that matches nothing gives the path that it would
// have.
Result<Strings> data_paths(const Plan& plan, const Environment& environment,
                           const std::string& origin);
// Those that lie in the origin, relative to it.
Strings data_names(const Plan& plan, const Environment& environment, const std::string& origin);

}  // namespace stagehand
