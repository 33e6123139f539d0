// A node's generic resources, as slurm.conf and Slurm's commands list them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "gpu/models/gpu_models.hpp"

namespace stagehand {

inline constexpr int64_t kMostGpus = 4096;  // on a node; a count past this is cut short

struct Gres {
  std::string name;  // "gpu"
  std::string type;  // "a100", or empty
  int64_t count = 1;
};

// The items of such as "gpu:a100:2(S:0,1),shard:8". A comma between parentheses does not split.
std::vector<std::string_view> gres_items(std::string_view list);
std::vector<Gres> parse_gres(std::string_view list);

// The type of each GPU, in order.
Strings gpu_types(const std::vector<Gres>& all);

// What a GPU of this type is, on a node that has GPUs of these types, and these features.
GpuModel model_on_node(std::string_view type, const Strings& types, const Strings& features,
                       const GpuSettings& settings);

}  // namespace stagehand
