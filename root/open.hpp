// Root's part at the start of a step: find the job's run on this node, or make one.
#pragma once

#include "store/requests.hpp"
#include "store/run.hpp"

namespace stagehand {

struct OpenedRun {
  Run run;
  bool is_new = false;
};

// Gives nothing if the step wants no scratch and its job has none.
Result<std::optional<OpenedRun>> open_run(const JobOnNode& job);

// The runs that the index lists for the job.
std::vector<Run> indexed_runs(const JobOnNode& job);

}  // namespace stagehand
