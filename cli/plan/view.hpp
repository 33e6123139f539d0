// What --stage would copy, found without writing anything.
#pragma once

#include "cli/plan/report.hpp"
#include "config/config.hpp"

namespace stagehand::cli {

// Fills in the run's files and remarks. `script` is the path of the job's script, if it has one.
void plan_view(DryRun& run, const std::string& script, int64_t nodes, const Config& config,
               const Environment& environment);

}  // namespace stagehand::cli
