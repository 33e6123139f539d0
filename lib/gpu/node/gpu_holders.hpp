// Which job has which GPU.
#pragma once

#include <map>
#include <vector>

#include "gpu/node/gpu_nodes.hpp"

namespace stagehand {

struct Tenant {
  std::string job;  // "12", or "12_3" for an array task
  std::string user;
  std::string time_left;  // as squeue has it
  // The indexes on each line of scontrol's that may be about this job and node. There is one,
  // unless somebody's job name or comment holds more.
  std::vector<std::vector<size_t>> claims{};
  // On a node that has yet to boot, a job has a number of GPUs and no indexes.
  std::vector<Gres> counted{};
};

// The jobs on each node that this user may see.
using Tenants = std::map<std::string, std::vector<Tenant>>;
Result<Tenants> ask_tenants();

// For each of a node's GPUs. Null if it is not in use, or its holder cannot be told.
std::vector<const Tenant*> holders_of(const std::vector<GpuSlot>& slots,
                                      const std::vector<Tenant>& tenants);

}  // namespace stagehand
