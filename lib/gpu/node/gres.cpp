#include "gpu/node/gres.hpp"

#include <algorithm>
#include <functional>

namespace stagehand {
namespace {

// Slurm shortens 2048 to 2K.
std::optional<int64_t> parse_count(std::string_view typed) {
  const size_t power = std::string_view("KMG").find(typed.back());
  if (power == std::string_view::npos) return to_integer(typed);
  const auto number = to_integer(typed.substr(0, typed.size() - 1));
  if (!number) return std::nullopt;
  return *number << (10 * (power + 1));
}

}  // namespace

std::vector<std::string_view> gres_items(std::string_view list) {
  std::vector<std::string_view> items;
  size_t start = 0;
  bool inside = false;
  for (size_t i = 0; i <= list.size(); ++i) {
    if (i == list.size() || (list[i] == ',' && !inside)) {
      items.push_back(list.substr(start, i - start));
      start = i + 1;
    } else if (list[i] == '(' || list[i] == ')') {
      inside = list[i] == '(';
    }
  }
  return items;
}

std::vector<Gres> parse_gres(std::string_view list) {
  std::vector<Gres> all;
  for (const auto item : gres_items(list)) {
    // sinfo writes "gpu:(null):2" for GPUs in use that have no type.
    constexpr std::string_view none = "(null)";
    const size_t past_none = item.find(none) == std::string::npos ? 0 : item.find(none) + 1;
    Strings parts = split(item.substr(0, item.find('(', past_none)), ":");
    std::erase_if(parts, [&](const auto& part) { return part == none || part == "no_consume"; });
    if (parts.empty()) continue;
    const auto count = parts.size() > 1 ? parse_count(parts.back()) : std::nullopt;
    if (count) parts.pop_back();
    all.push_back({lower(parts[0]), parts.size() > 1 ? parts[1] : "", count.value_or(1)});
  }
  return all;
}

Strings gpu_types(const std::vector<Gres>& all) {
  Strings types;
  for (const auto& gres : all) {
    if (gres.name != "gpu") continue;
    types.insert(types.end(), std::clamp<int64_t>(gres.count, 0, kMostGpus), gres.type);
  }
  return types;
}

GpuModel model_on_node(std::string_view type, const Strings& types, const Strings& features,
                       const GpuSettings& settings) {
  // On a node with several kinds of GPU, nothing says which kind a feature is about.
  const bool one_kind = std::ranges::adjacent_find(types, std::not_equal_to{}) == types.end() ||
                        std::ranges::all_of(types, is_mig_profile);
  return model_of_node(type, one_kind ? features : Strings{}, settings);
}

}  // namespace stagehand
