// What the plugin knows of itself and of the job, to tell stagehand-root.
#include <dlfcn.h>

#include "slurm/slurm_files.hpp"
#include "spank/spank.hpp"

namespace stagehand::spank {

Settings read_settings(int count, char** arguments) {
  Dl_info self{};
  const bool found = dladdr(reinterpret_cast<void*>(&read_settings), &self) != 0;
  return Settings::of(found ? self.dli_fname : "", Strings(arguments, arguments + count),
                      Environment::of_process());
}

JobOnNode job_on_node(spank_t handle, const Settings& settings) {
  // The job's own environment may name another node.
  const Environment slurmd = Environment::of_process();
  JobOnNode job{.config_path = settings.config_path,
                .run_dir = settings.run_dir,
                .node = node_name(slurmd),
                .programs = {settings.root_program, settings.program},
                .slurm_conf = slurm_conf_path(slurmd)};
  spank_get_item(handle, S_JOB_ID, &job.job);
  spank_get_item(handle, S_JOB_UID, &job.identity.user);
  spank_get_item(handle, S_JOB_GID, &job.identity.group);
  return job;
}

}  // namespace stagehand::spank
