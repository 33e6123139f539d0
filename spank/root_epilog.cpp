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
  // The program keeps to transfer.epilog_limit. This limit is for a scratch disk that has hung.
  TRY(ask_program(settings, "epilog", job, 7 * 24h));
  return {};
}

}  // namespace stagehand::spank
