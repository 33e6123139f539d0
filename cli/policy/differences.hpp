// What an install changes in the rules.
#pragma once

#include "cli/policy/site.hpp"

namespace stagehand::cli {

// A line for each, such as "changed policy.time.max: 2d, was 1d".
Strings differences(const PolicySite& was, const PolicySite& now);

}  // namespace stagehand::cli
