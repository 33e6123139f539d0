// Root's guarantee: whatever ended the job, its results are delivered or held.
#pragma once

#include "slurm/epilog_time.hpp"
#include "stage/transfer.hpp"
#include "store/requests.hpp"
#include "store/run.hpp"

namespace stagehand {

// Points the caller's standard error at the job's output file, if it has one.
void speak_to_job(const Context& context);

// Runs `work` as the run's user, in a process that root can abandon at the limit.
Result<std::string> as_user(const Run& run, const Config& config, Milliseconds limit,
                            const std::function<Result<std::string>(const Job&)>& work);

enum class Fate : uint8_t { removed, held };

// Delivers what is left, as the user, and then removes or holds the scratch.
// The epilog gives the job's restart count, which shows whether it has been requeued.
Result<Fate> finish_run(Run& run, const Config& config, const EpilogTime& time,
                        Clock::time_point start, std::optional<int64_t> restarts);

// The epilog: every run of the job on this node.
Result<> finish_job(const JobOnNode& job);

}  // namespace stagehand
