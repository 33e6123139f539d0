#include "gpu/node/configured.hpp"

#include <algorithm>
#include <map>

#include "gpu/node/gres.hpp"
#include "slurm/hostlist.hpp"
#include "slurm/slurm_files.hpp"

namespace stagehand {
namespace {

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
  const Strings declared = gpu_types(parse_gres(line.gres));
  const Devices devices = find_devices(files, node);
  ConfiguredNode configured{.in_slurm_order = has_one_order(devices, declared)};
  // Lines of gres.conf without a NodeName can list more than this node has.
  const bool by_gres_conf = configured.in_slurm_order ||
                            (is_untyped(declared) && devices.types.size() >= declared.size());
  const Strings& types = by_gres_conf ? devices.types : declared;

  std::map<std::string, GpuModel> models;
  for (size_t i = 0; i < types.size(); ++i) {
    if (!models.contains(types[i]))
      models[types[i]] = model_on_node(types[i], types, split(line.features, ","), settings);
    configured.gpus.push_back({models[types[i]], by_gres_conf ? devices.numbers[i] : -1});
  }
  return configured;
}

Strings configured_types(const SlurmFiles& files) {
  Strings types;
  for (const auto& words : files.slurm_conf) {
    if (!value_in(words, "NodeName")) continue;
    for (auto& type : gpu_types(parse_gres(value_in(words, "Gres").value_or("")))) {
      if (!type.empty()) add_once(types, std::move(type));
    }
  }
  return types;
}

}  // namespace stagehand
