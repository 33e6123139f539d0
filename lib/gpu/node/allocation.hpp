// Which of a node's GPUs are a job's.
#pragma once

#include "gpu/node/configured.hpp"
#include "gpu/node/driver.hpp"
#include "sys/environment.hpp"

namespace stagehand {

struct Allocation {
  Strings granted{};  // Slurm's indices on this node, or UUIDs; empty if the job has no GPU here
  Strings visible{};  // $CUDA_VISIBLE_DEVICES
};

Allocation allocation_of(const Environment& environment, bool is_batch);

// One of each kind that the job surely has: by the driver's word, else by the configuration's.
// Empty if that cannot be told.
std::vector<GpuModel> allocated_gpus(const Allocation& allocation, const Driver& driver,
                                     const ConfiguredNode& node);

// The job's own among those that the driver shows. Empty if that cannot be told.
std::vector<DriverGpu> own_gpus(const Allocation& allocation, const Driver& driver);

}  // namespace stagehand
