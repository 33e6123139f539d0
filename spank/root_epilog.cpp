// The epilog's hook, on every node of every job.
#include <unistd.h>

#include "spank/spank.hpp"
#include "sys/dir.hpp"
#include "sys/environment.hpp"

namespace stagehand::spank {

Result<> epilog(spank_t handle, const Settings& settings) {
  JobOnNode job = job_on_node(handle, settings);
  unlink(job.gpu_said_path().c_str());
  if (!is_directory(job.index_path())) return {};
  job.restarts = to_integer(Environment::of_process().get("SLURM_JOB_RESTART_COUNT")).value_or(0);
  return ask_to_close(job);
}

}  // namespace stagehand::spank
