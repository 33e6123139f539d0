// The cluster's GPUs, and which of them are in use.
#pragma once

#include "gpu/node/cluster.hpp"

namespace stagehand {

struct GpuSlot {
  std::string type;  // of the GRES
  bool used = false;
};

struct GpuNode {
  std::string name;
  ClusterNode description{};
  std::string state{};           // as sinfo has it, such as "mixed" or "down*"
  Strings closed_partitions{};   // those of its partitions that start no job
  std::vector<GpuSlot> slots{};  // by Slurm's index
  bool shares = false;           // shards or MPS are in use, on GPUs that Slurm does not name
};

// In sinfo's order, for the partitions that it shows to this user, or else the ones named. A node
// without GPUs is there too.
Result<std::vector<GpuNode>> ask_gpu_nodes(const std::string& partitions);

// Why no job can start on a node in this state, in a word. Empty if one can.
std::string hindrance_of(std::string_view state);

// The indexes in such as "gpu:a100:3(IDX:0,2-3),nic:1(IDX:0)".
std::vector<size_t> gpu_indexes(std::string_view gres);

}  // namespace stagehand
