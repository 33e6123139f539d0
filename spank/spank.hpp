// Slurm's plugin interface, and our line in plugstack.conf.
#pragma once

extern "C" {
#include <slurm/spank.h>
}

#include <string>

#include "slurm/plugstack.hpp"
#include "store/requests.hpp"
#include "store/task_request.hpp"

namespace stagehand::spank {

using Settings = PluginSettings;

Settings read_settings(int count, char** arguments);

// What Slurm and plugstack.conf say of the job, in slurmstepd or in the epilog.
JobOnNode job_on_node(spank_t handle, const Settings& settings);

// In sbatch, salloc and srun.
Result<> client_init(spank_t handle);
Result<> client_options_read(spank_t handle, const Settings& settings);
void client_exit(const Settings& settings);
// In slurmstepd.
Result<> register_options(spank_t handle);
void step_init(spank_t handle, const Settings& settings);
void tasks_forked();
void task_init_privileged();
void task_init(spank_t handle, const Settings& settings);
// After the job.
Result<> epilog(spank_t handle, const Settings& settings);

}  // namespace stagehand::spank
