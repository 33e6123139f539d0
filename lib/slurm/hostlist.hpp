// Slurm's short way of writing many names: "n[01-04,9],gpu[1-2]x[0-1]", or "/dev/nvidia[0-3]".
#pragma once

#include "sys/strings.hpp"

namespace stagehand {

// Empty if the list is malformed, or longer than any cluster.
Strings expand_hostlist(std::string_view list);

}  // namespace stagehand
