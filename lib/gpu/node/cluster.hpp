// The nodes and partitions of the running cluster.
#pragma once

#include <map>
#include <vector>

#include "gpu/node/gres.hpp"
#include "slurm/slurm_files.hpp"
#include "sys/result.hpp"
#include "sys/strings.hpp"

namespace stagehand {

struct ClusterNode {
  int64_t cpus = 0;
  int64_t memory = 0;    // megabytes
  int64_t tmp_disk = 0;  // megabytes
  int64_t threads = 1;   // of a core
  int64_t cores = 1;     // of a socket
  int64_t sockets = 1;
  std::vector<Gres> gres;
  Strings features;
  Strings partitions;
};

struct ClusterPartition {
  bool exclusive = false;  // every job gets whole nodes
  Strings words{};         // as scontrol shows it
};

// By name. Hidden partitions are there; a node that is in no partition is not.
struct Cluster {
  std::map<std::string, ClusterNode> nodes;
  std::map<std::string, ClusterPartition> partitions;
};

Result<Cluster> ask_cluster();

// What one of a node's GRES is, by its type and the node's features. Empty if it is not a GPU.
GpuModel gpu_model_of(const ClusterNode& node, const Gres& gres, const GpuSettings& settings);

// As the running controller has them. SLURM_VERSION is its release.
Result<SlurmSettings> ask_controller_settings();

}  // namespace stagehand
