// Which CUDA releases can build for which GPU, and which drivers they need. A release is a number,
// as NVML gives it: 11080 for 11.8, and 0 for one that is not known.
#pragma once

#include <string>

#include "config/arch.hpp"

namespace stagehand {

int newest_known_arch();
// Such as "CUDA 11.8 or later" or "CUDA 9.0 to 12.9". Empty if that is not known.
std::string toolkits_for(Arch chip);
// The cubins that a release can make, oldest first. Empty if the release is not known.
std::vector<Arch> targets_of(int cuda);

// From a text that starts "11.8", or "12" for 12.0.
int parse_cuda(std::string_view version);
// "11.8".
std::string cuda_name(int cuda);
// The first release that writes this PTX ISA, 78 for 7.8.
int cuda_of_isa(int isa);
// The newest release that a driver such as "550.54.14" knows.
int cuda_of_driver(std::string_view version);
// The oldest release whose driver runs this one's cubins.
int oldest_compatible(int cuda);
// The series of the driver that came with a release: 550 for 12.4.
int driver_for(int cuda);

}  // namespace stagehand
