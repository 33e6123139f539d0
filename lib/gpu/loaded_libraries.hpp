// The check while a job runs: can its GPUs run the libraries that its processes have mapped?
#pragma once

#include <sys/types.h>

#include <set>

#include "gpu/job_check.hpp"
#include "sys/clock.hpp"

namespace stagehand {

// It reads files wherever they lie, so it belongs in a process that may hang.
class LoadedLibraries {
 public:
  explicit LoadedLibraries(const GpuJob& job)
      : check_(check_of_builds(job)), environment_(job.environment) {}

  // Warnings about the libraries that no earlier call has met. `said` has the digests of those that
  // the job has had from the check at its start.
  Strings check(pid_t process, const std::string& said);

  // The same for the extensions that PyTorch has taken from its cache since the job began.
  Strings check_jit_cache(const std::string& said);

 private:
  Strings judge(std::vector<Build> builds, const Environment& environment, const std::string& said);

  BuildCheck check_;
  Environment environment_;
  int64_t start_ = wall_clock();
  std::set<std::string> warned_;
  std::set<std::string> judged_;  // by device and inode
};

}  // namespace stagehand
