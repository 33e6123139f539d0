// The outcome of a dry run, for people and for programs.
#pragma once

#include "cli/plan/files.hpp"

namespace stagehand::cli {

struct DryRun {
  Plan plan;
  std::string origin;
  std::string array_task;  // the one that is shown; empty if the job is no array
  PlannedFiles files{};
  Remarks remarks{};
};

void print_dry_run(const DryRun& run);
void print_dry_run_as_json(const DryRun& run);

}  // namespace stagehand::cli
