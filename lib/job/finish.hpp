// Root's guarantee: whatever ended the job, its results are delivered or held.
#pragma once

#include "job/run.hpp"
#include "job/step.hpp"
#include "job/transfer.hpp"

namespace stagehand {

// Runs `work` as the run's user, in a process that root can abandon at the limit.
// Its messages go to the job's output file.
Result<std::string> as_user(const Run& run, const Config& config, Milliseconds limit,
                            const std::function<Result<std::string>(const Job&)>& work);

enum class Fate : uint8_t { removed, held };

// Delivers what is left, as the user, and then removes or holds the scratch.
Result<Fate> finish_run(Run& run, const Config& config, Clock::time_point deadline);

// The epilog: every run of the job on this node.
Result<> finish_job(const JobOnNode& job);

}  // namespace stagehand
