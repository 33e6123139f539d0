// Root's guarantee: whatever ended the job, its results are delivered or held.
#pragma once

#include "root/site.hpp"
#include "slurm/epilog_time.hpp"
#include "store/errands.hpp"

namespace stagehand::root {

struct Closing {
  EpilogTime time;
  Clock::time_point start = Clock::now();
  std::optional<int64_t> restarts{};  // shows whether the job has been requeued
};

// Has the user return what is left. Root discards the scratch only if the user's side says that it
// may, and holds it on any other answer or none.
Result<ErrandReply> close_run(const Site& site, Run& run, const Closing& closing);

// The epilog: every run of the job on this node.
Result<EmptyReply> close_job(const JobOnNode& job);

}  // namespace stagehand::root
