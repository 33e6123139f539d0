// What Slurm calls the machine that a command runs on.
#pragma once

#include "sys/strings.hpp"

namespace stagehand::cli {

// $SLURMD_NODENAME; else the nodes whose NodeHostname is this host; else the host's name.
Strings names_of_this_node();

}  // namespace stagehand::cli
