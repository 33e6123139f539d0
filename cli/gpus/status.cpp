#include "cli/gpus/status.hpp"

#include <algorithm>

namespace stagehand::cli {
namespace {

std::string state_of(const GpuNode& node, const GpuSlot& slot) {
  if (slot.used) return "used";
  std::string hindrance = hindrance_of(node.state);
  if (!hindrance.empty()) return hindrance;
  if (node.closed_partitions.size() == node.description.partitions.size()) return "closed";
  return node.shares ? "shared" : "free";
}

// Matching names is the slow part, and most nodes are like another.
class Models {
 public:
  explicit Models(const GpuSettings& settings) : settings_(settings) {}

  const GpuModel& of(const ClusterNode& node, const std::string& type) {
    const std::string kinds = join(gpu_types(node.gres), ",");
    const auto [known, is_new] =
        known_.try_emplace(text("{}|{}|{}", type, kinds, join(node.features, ",")));
    GpuModel& model = known->second;
    if (is_new) model = gpu_model_of(node, {"gpu", type}, settings_);
    if (model.name.empty()) model.name = type.empty() ? "unknown" : type;
    return model;
  }

 private:
  const GpuSettings& settings_;
  std::map<std::string, GpuModel> known_;
};

void count(const GpuStatus& gpu, std::map<std::string, PartitionStatus>& partitions) {
  for (const auto& name : gpu.node->description.partitions) {
    PartitionStatus& partition = partitions[name];
    ++partition.total;
    if (gpu.state != "free" || has(gpu.node->closed_partitions, name)) continue;
    ++partition.free;
    ++partition.free_models[gpu.model.name];
  }
}

}  // namespace

GpuOverview overview_of(const std::vector<GpuNode>& nodes, const Tenants& tenants,
                        const GpuSettings& settings) {
  GpuOverview overview;
  Models models(settings);
  const std::vector<Tenant> nobody;
  for (const auto& node : nodes) {
    const auto here = tenants.find(node.name);
    const auto holders = holders_of(node.slots, here == tenants.end() ? nobody : here->second);
    for (size_t index = 0; index < node.slots.size(); ++index) {
      const GpuSlot& slot = node.slots[index];
      overview.gpus.push_back({&node, index, models.of(node.description, slot.type),
                               state_of(node, slot), holders[index]});
      count(overview.gpus.back(), overview.partitions);
    }
  }
  return overview;
}

}  // namespace stagehand::cli
