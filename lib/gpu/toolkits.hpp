// Which CUDA releases can build for which GPU.
#pragma once

#include <string>

#include "config/arch.hpp"

namespace stagehand {

int newest_known_arch();
// Such as "CUDA 11.8 or later" or "CUDA 9.0 to 12.9". Empty if that is not known.
std::string toolkits_for(Arch chip);

}  // namespace stagehand
