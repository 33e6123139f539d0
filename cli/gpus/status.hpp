// The state of each GPU, and how many are free in each partition.
#pragma once

#include "gpu/node/gpu_holders.hpp"
#include "gpu/node/gpu_nodes.hpp"

namespace stagehand::cli {

struct GpuStatus {
  const GpuNode* node;
  size_t index;
  GpuModel model;
  std::string state;  // "free", "used", or why it is neither
  const Tenant* holder;
};

struct PartitionStatus {
  size_t total = 0;
  size_t free = 0;
  std::map<std::string, size_t> free_models;
};

struct GpuOverview {
  std::vector<GpuStatus> gpus;
  std::map<std::string, PartitionStatus> partitions;
};

// It points into the nodes and the tenants.
GpuOverview overview_of(const std::vector<GpuNode>& nodes, const Tenants& tenants,
                        const GpuSettings& settings);

}  // namespace stagehand::cli
