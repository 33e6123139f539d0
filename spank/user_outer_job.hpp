// A client that makes a job or a step from inside a staged one.
#pragma once

#include "spank/spank.hpp"
#include "sys/environment.hpp"

namespace stagehand::spank {

// Keeps the outer job's scratch from the new job, since it will be gone when that one runs.
void leave_outer_job(const Environment& environment);
// Once the options are known: has the outer job's files saved, for the new job to find.
Result<> hand_over_to_new_job(const Settings& settings);

// slurmstepd is outside the job's view, so what it needs for a step must be in the real directory.
void prepare_step(const Settings& settings);

}  // namespace stagehand::spank
