// The GPUs' states as text, 80 columns wide.
#pragma once

#include "cli/gpus/status.hpp"

namespace stagehand::cli {

enum class Colour : uint8_t { off, on };

std::string gpu_tables(const GpuOverview& overview, Colour colour);

}  // namespace stagehand::cli
