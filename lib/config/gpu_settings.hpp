// The gpu: section of stagehand.yaml.
#pragma once

#include <map>
#include <optional>

#include "config/arch.hpp"
#include "config/yaml.hpp"

namespace stagehand {

enum class GpuCheck : uint8_t { off, warn, fail };

Result<GpuCheck> parse_gpu_check(std::string_view typed);
std::string_view name_of(GpuCheck check);

// What the site says of a GRES type or feature. The built-in table supplies what it leaves out.
struct GpuType {
  std::optional<Arch> arch;
  uint64_t memory = 0;
};

struct GpuSettings {
  GpuCheck check = GpuCheck::warn;
  std::map<std::string, GpuType> types;  // by name, as typed
};

Result<> read_gpu_settings(const YamlNode& section, GpuSettings& settings);

// A size that is too small to be meant as megabytes is refused.
Result<uint64_t> parse_gpu_size(std::string_view typed);

}  // namespace stagehand
