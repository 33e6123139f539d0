// What --stage, --stage-data and --stage-env would copy, found without writing anything.
#pragma once

#include "cli/plan/report.hpp"
#include "cli/plan/request.hpp"
#include "config/config.hpp"
#include "store/task_request.hpp"

namespace stagehand::cli {

// Fills in the run's files and remarks. `command` runs the job's script, if it has one. Gives the
// remarks that say what would not be staged.
Strings plan_view(DryRun& run, const Submission& submission, const Strings& command,
                  const Config& config);

// Counts the files of each cached path, which may take long.
void measure_cached(DryRun& run);

// For sbatch: says so if the job would use the real directory, real data or a real environment.
Result<> preview(const PreviewRequest& request);

}  // namespace stagehand::cli
