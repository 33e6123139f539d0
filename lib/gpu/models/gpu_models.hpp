// What the name of a GPU means: a GRES type, a node feature, or a model that a user types.
#pragma once

#include "config/gpu_settings.hpp"
#include "sys/strings.hpp"

namespace stagehand {

struct GpuModel {
  std::string name{};              // "A100", or the site's own word
  std::vector<Arch> candidates{};  // none if unknown; several for "rtx6000" or "ampere"
  uint64_t memory = 0;             // the least that it can have; 0 if unknown

  // Known only if there is one candidate.
  [[nodiscard]] std::optional<Arch> arch() const {
    return candidates.size() == 1 ? std::optional(candidates[0]) : std::nullopt;
  }
  bool operator==(const GpuModel&) const = default;
};

// A GRES type is known to name a GPU, so a model anywhere in it counts ("lab_a100_shared").
GpuModel model_of_type(std::string_view type, const GpuSettings& settings);
// A feature may be about anything ("rack_a10"), so all of it has to describe a GPU.
GpuModel model_of_feature(std::string_view feature, const GpuSettings& settings);
// For a node whose GPUs are all of one type, which may be empty: its features settle what the type
// leaves open. Features that contradict each other settle nothing.
GpuModel model_of_node(std::string_view type, const Strings& features, const GpuSettings& settings);

// Such as "1g.5gb" or "a100_1c.3g.20gb".
bool is_mig_profile(std::string_view type);

// As parse_arch, and also a model such as a100.
Result<std::vector<Arch>> parse_arch_or_model(std::string_view typed);

}  // namespace stagehand
