// Signs that a site empties a directory between jobs.
#pragma once

#include <optional>
#include <string>

#include "slurm/slurm_files.hpp"

namespace stagehand::cli {

// What does, such as "the Epilog /etc/slurm/epilog.sh". Scripts are read, and none is run.
std::optional<std::string> wiper_of(const std::string& directory, const SlurmSettings& slurm);

}  // namespace stagehand::cli
