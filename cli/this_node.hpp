// What Slurm calls the machine that a command runs on.
#pragma once

#include "gpu/node/cluster.hpp"

namespace stagehand::cli {

// $SLURMD_NODENAME; else the nodes whose NodeHostname is this host; else the host's name.
Strings names_of_this_node();

// Those of them that the cluster has, and any other whose slurmd has its pid file here.
Strings nodes_served_here(const Cluster& cluster, const SlurmSettings& slurm);

bool is_controller(const SlurmSettings& slurm);

}  // namespace stagehand::cli
