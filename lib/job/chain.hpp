// A job must not stage from an origin to which the job before it is still returning results.
//
// A job that has submitted another shows that by a mark in its origin, whose path the other
// inherits. Of a job that is COMPLETING, Slurm tells.
#pragma once

#include "stage/transfer.hpp"

namespace stagehand {

// For sbatch in a job: saves what the job has made so far.
Result<> hand_over(const Job& job);

// Around a job's last delivery. They do nothing if it has submitted no job.
void announce_return(const Workspace& workspace);
void end_return(const Workspace& workspace);

// Waits, for at most transfer.chain_wait, for the job that submitted this one, and under
// --dependency=singleton for those of the same name. Under --stage, the first gets 5 s to end.
// Fails after that time, since the job would start from older files. Fails too if their results are
// held, or those of a job that it follows by afterany or afternotok.
Result<> wait_for_predecessors(const Context& context, const Config& config,
                               const Environment& environment, const std::atomic<bool>* stop);

}  // namespace stagehand
