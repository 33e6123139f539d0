// What slurm.conf and gres.conf say of a node's GPUs.
#pragma once

#include "gpu/models/gpu_models.hpp"

namespace stagehand {

// As read_slurm_file gives them.
struct SlurmFiles {
  std::vector<Strings> slurm_conf{};
  std::vector<Strings> gres_conf{};
};

struct ConfiguredGpu {
  GpuModel model;
  int64_t device_number = -1;  // N of /dev/nvidiaN
};

struct ConfiguredNode {
  std::vector<ConfiguredGpu> gpus{};
  bool in_slurm_order = false;  // whether a GPU's place is surely its index in SLURM_JOB_GPUS
};

ConfiguredNode configured_node(const SlurmFiles& files, std::string_view node,
                               const GpuSettings& settings);
// The GRES types of all the cluster's GPUs, each once.
Strings configured_types(const SlurmFiles& files);

}  // namespace stagehand
