// What slurmstepd learns about its step as root, for its tasks to act on.
#pragma once

#include "plan/plan.hpp"
#include "spank/spank.hpp"
#include "sys/fd.hpp"

namespace stagehand::spank {

struct Step {
  bool supervised = false;
  bool refuses_gpu = false;  // a mismatch ends the job, so every task has to know
  std::string error;         // the tasks fail with this
  std::string warning;
  Fd gpu_said;  // root opens it, for the tasks to read and add to before their commands start
  TaskRequest request;
};

Step& this_step();
Environment job_environment(spank_t handle);

}  // namespace stagehand::spank
