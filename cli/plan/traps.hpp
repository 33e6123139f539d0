// The mistakes that show in a job script's text.
#pragma once

#include "cli/plan/remarks.hpp"
#include "plan/plan.hpp"

namespace stagehand::cli {

std::vector<Remark> script_traps(std::string_view script, const Plan& plan,
                                 const std::string& origin);

}  // namespace stagehand::cli
