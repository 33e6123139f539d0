#include "gpu/configured.hpp"

#include <algorithm>
#include <map>

#include "config/locate.hpp"
#include "gpu/hostlist.hpp"

namespace stagehand {
namespace {

constexpr int64_t kMostGpus = 1024;  // Slurm's limit for a node

struct NodeLine {
  std::string gres;
  std::string features;
};

struct Devices {
  Strings types;
  std::vector<int64_t> numbers;
};

NodeLine find_node_line(const SlurmFiles& files, std::string_view node) {
  NodeLine defaults;
  for (const auto& words : files.slurm_conf) {
    const auto nodes = value_in(words, "NodeName");
    if (!nodes) continue;
    NodeLine line{value_in(words, "Gres").value_or(defaults.gres),
                  value_in(words, "Features")
                      .value_or(value_in(words, "Feature").value_or(defaults.features))};
    if (has(expand_hostlist(*nodes), node)) return line;
    if (lower(*nodes) == "default") defaults = std::move(line);
  }
  return {};
}

// The type of each GPU in a list such as "gpu:a100:2,gpu:1,shard:8".
Strings types_in(std::string_view gres) {
  Strings types;
  for (const auto& item : split(gres, ",")) {
    Strings parts = split(item, ":");
    std::erase(parts, "no_consume");
    if (parts.empty() || lower(parts[0]) != "gpu") continue;
    const auto count = to_integer(parts.back());
    if (count) parts.pop_back();
    types.insert(types.end(), std::clamp<int64_t>(count.value_or(1), 0, kMostGpus),
                 parts.size() > 1 ? parts[1] : "");
  }
  return types;
}

int64_t number_of_device(std::string_view file) {
  return to_integer(file.substr(file.find_last_not_of("0123456789") + 1)).value_or(-1);
}

Devices find_devices(const SlurmFiles& files, std::string_view node) {
  Devices devices;
  for (const auto& words : files.gres_conf) {
    if (lower(value_in(words, "Name").value_or("")) != "gpu") continue;
    const auto nodes = value_in(words, "NodeName");
    if (nodes && !has(expand_hostlist(*nodes), node)) continue;
    Strings paths =
        expand_hostlist(value_in(words, "File").value_or(value_in(words, "Files").value_or("")));
    // A MIG instance is one GPU with several files, of which the first is its parent's.
    if (const auto several = value_in(words, "MultipleFiles")) {
      paths = {several->substr(0, several->find(','))};
    }
    if (paths.empty()) paths = {""};
    for (const auto& path : paths) {
      devices.types.push_back(value_in(words, "Type").value_or(""));
      devices.numbers.push_back(number_of_device(path));
    }
  }
  return devices;
}

bool is_untyped(const Strings& types) { return std::ranges::all_of(types, &std::string::empty); }

// Depending on its release and on AutoDetect, Slurm numbers GPUs in the order of gres.conf, of
// slurm.conf or of their files. So an index is trusted only where the three agree.
bool has_one_order(const Devices& devices, const Strings& declared) {
  return !devices.numbers.empty() && devices.numbers[0] >= 0 &&
         std::ranges::is_sorted(devices.numbers) &&
         (is_untyped(declared) ? declared.size() == devices.types.size()
                               : std::ranges::equal(declared, devices.types, {}, lower, lower));
}

}  // namespace

ConfiguredNode configured_node(const SlurmFiles& files, std::string_view node,
                               const GpuSettings& settings) {
  const NodeLine line = find_node_line(files, node);
  const Strings declared = types_in(line.gres);
  const Devices devices = find_devices(files, node);
  ConfiguredNode configured{.in_slurm_order = has_one_order(devices, declared)};
  // Lines of gres.conf without a NodeName can list more than this node has.
  const bool by_gres_conf = configured.in_slurm_order ||
                            (is_untyped(declared) && devices.types.size() >= declared.size());
  const Strings& types = by_gres_conf ? devices.types : declared;

  // On a node with several kinds of GPU, nothing says which kind a feature is about.
  const bool one_kind = std::ranges::adjacent_find(types, std::not_equal_to{}) == types.end() ||
                        std::ranges::all_of(types, is_mig_profile);
  const Strings features = one_kind ? split(line.features, ",") : Strings{};
  std::map<std::string, GpuModel> models;
  for (size_t i = 0; i < types.size(); ++i) {
    if (!models.contains(types[i])) models[types[i]] = model_of_node(types[i], features, settings);
    configured.gpus.push_back({models[types[i]], by_gres_conf ? devices.numbers[i] : -1});
  }
  return configured;
}

Strings configured_types(const SlurmFiles& files) {
  Strings types;
  for (const auto& words : files.slurm_conf) {
    if (!value_in(words, "NodeName")) continue;
    for (auto& type : types_in(value_in(words, "Gres").value_or(""))) {
      if (!type.empty()) add_once(types, std::move(type));
    }
  }
  return types;
}

}  // namespace stagehand
