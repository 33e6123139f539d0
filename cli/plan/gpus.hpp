// Whether the GPUs that a submission could get would run its software.
#pragma once

#include "cli/plan/remarks.hpp"
#include "cli/plan/request.hpp"

namespace stagehand::cli {

void check_planned_gpus(const Submission& submission, const Plan& plan, const GpuSettings& settings,
                        const Environment& environment, Remarks& remarks);

}  // namespace stagehand::cli
