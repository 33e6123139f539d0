// The GPUs that are known without any configuration.
#pragma once

#include <span>
#include <string_view>

namespace stagehand {

struct KnownGpu {
  std::string_view name;
  std::string_view spellings;  // in lower case without separators, a blank between each two
  std::string_view archs;      // likewise; several if the name does not settle it
  unsigned least_gb = 0;       // nominal, for each CUDA device
  unsigned most_gb = 0;        // if it is made in several sizes
};

std::span<const KnownGpu> known_models();
std::span<const KnownGpu> known_families();

}  // namespace stagehand
