// What slurmstepd learns about its step as root, for its tasks to act on.
#pragma once

#include "config/gpu_settings.hpp"
#include "spank/spank.hpp"
#include "sys/fd.hpp"

namespace stagehand::spank {

struct Step {
  bool asked = false;   // for a scratch, by its options or its job's
  bool mounts = false;  // its tasks keep CAP_SYS_ADMIN until they have entered their view
  GpuCheck site_check = GpuCheck::off;
  Strings shared;     // the roots below which its mounts may cover other people's files
  std::string error;  // the tasks fail with this
  std::string warning;
  Fd gpu_said;  // root opens it, for the tasks to read and add to before their commands start
  // surroundings(), from before any plugin could put the task in a container.
  std::string surroundings;
  Fd turn;  // locked by the task that is using the socket to root
  OpenedRun opened;
  TaskRequest request;  // all but the plan, which each task reads for itself
};

Step& this_step();
// The process's root directory and user namespace, which change when it enters a container.
std::string surroundings();
Environment job_environment(spank_t handle);

}  // namespace stagehand::spank
