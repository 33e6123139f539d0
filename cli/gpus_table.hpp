// The GPUs' states as text, 80 columns wide.
#pragma once

#include "cli/gpus_status.hpp"

namespace stagehand::cli {

std::string gpu_tables(const GpuOverview& overview, bool in_colour);

}  // namespace stagehand::cli
