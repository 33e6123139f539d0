#include "gpu/node/gpu_nodes.hpp"

#include <algorithm>
#include <utility>

#include "slurm/hostlist.hpp"
#include "slurm/slurm_command.hpp"

namespace stagehand {
namespace {

// Slurm gives the indexes of the GPUs in use alone, so the others fill the gaps in order.
std::vector<GpuSlot> slots_of(const std::vector<Gres>& all, std::string_view in_use) {
  std::vector<GpuSlot> unplaced;
  for (auto& type : gpu_types(all)) unplaced.push_back({std::move(type)});
  std::vector<GpuSlot> slots(unplaced.size());
  for (const auto item : gres_items(in_use)) {
    const std::vector<Gres> used = parse_gres(item);
    if (used.empty() || used[0].name != "gpu") continue;
    const std::vector<size_t> indexes = gpu_indexes(item);
    for (size_t n = 0; std::cmp_less(n, used[0].count); ++n) {
      const auto is_idle = [](const GpuSlot& slot) { return !slot.used; };
      auto one = std::ranges::find_if(
          unplaced, [&](const GpuSlot& slot) { return !slot.used && slot.type == used[0].type; });
      if (one == unplaced.end()) one = std::ranges::find_if(unplaced, is_idle);
      if (one == unplaced.end()) break;
      one->used = true;
      if (n >= indexes.size() || indexes[n] >= slots.size() || slots[indexes[n]].used) continue;
      slots[indexes[n]] = *one;
      unplaced.erase(one);
    }
  }
  auto next = unplaced.begin();
  for (auto& slot : slots) {
    if (!slot.used) slot = *next++;
  }
  return slots;
}

GpuNode node_of(const Strings& fields) {
  GpuNode node{.name = fields[0], .state = fields[3]};
  node.description.gres = parse_gres(fields[4]);
  if (fields[6] != "(null)") node.description.features = split(fields[6], ",");
  node.slots = slots_of(node.description.gres, fields[5]);
  node.shares = std::ranges::any_of(parse_gres(fields[5]), [](const Gres& gres) {
    return (gres.name == "shard" || gres.name == "mps") && gres.count > 0;
  });
  return node;
}

}  // namespace

std::vector<size_t> gpu_indexes(std::string_view gres) {
  constexpr std::string_view label = "(IDX:";
  std::vector<size_t> indexes;
  for (const auto item : gres_items(gres)) {
    const size_t start = item.find(label);
    if (start == std::string_view::npos) continue;
    if (!item.starts_with("gpu:") && !item.starts_with("gpu(")) continue;
    const std::string_view ranges = item.substr(start + label.size());
    for (const auto& number : expand_hostlist(text("[{}]", ranges.substr(0, ranges.find(')'))))) {
      if (indexes.size() < kMostGpus) indexes.push_back(to_integer(number).value_or(0));
    }
  }
  return indexes;
}

std::string hindrance_of(std::string_view state) {
  std::string word(state.substr(0, state.find_first_not_of("abcdefghijklmnopqrstuvwxyz_")));
  if (!has({"idle", "mixed", "allocated", "completing", "planned"}, word)) return word;
  if (state.find('*') != std::string_view::npos) return "down";
  if (state.find('$') != std::string_view::npos) return "maint";
  return word == "allocated" ? "no-cpus" : "";
}

Result<std::vector<GpuNode>> ask_gpu_nodes(const std::string& partitions) {
  const std::string columns =
      "NodeList:|,PartitionName:|,Available:|,StateLong:|,Gres:|,GresUsed:|,Features:";
  Strings arguments{"--Node", "--exact", "--Format=" + columns};
  if (!partitions.empty()) arguments.push_back("--partition=" + partitions);
  std::vector<GpuNode> nodes;
  std::map<std::string, size_t> places;
  for (const auto& fields : TRY(ask_sinfo(arguments, 7))) {
    const auto [place, is_new] = places.emplace(fields[0], nodes.size());
    if (is_new) nodes.push_back(node_of(fields));
    GpuNode& node = nodes[place->second];
    add_once(node.description.partitions, fields[1]);
    if (fields[2] != "up") add_once(node.closed_partitions, fields[1]);
  }
  return nodes;
}

}  // namespace stagehand
