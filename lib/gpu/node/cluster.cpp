#include "gpu/node/cluster.hpp"

#include <algorithm>

#include "slurm/slurm_command.hpp"

namespace stagehand {
namespace {

constexpr std::string_view kNone = "(null)";

// sinfo prints a node once for each of its partitions.
Result<> add_node(const Strings& fields, Cluster& cluster) {
  const auto cpus = to_integer(fields[2]);
  const auto memory = to_integer(fields[3]);
  const auto tmp_disk = to_integer(fields[4]);
  if (!cpus || !memory || !tmp_disk)
    return fail("sinfo gave the node {} a size that is not a number", fields[0]);
  ClusterNode& node = cluster.nodes[fields[0]];
  add_once(node.partitions, fields[1]);
  std::ranges::sort(node.partitions);
  node.cpus = *cpus;
  node.memory = *memory;
  node.tmp_disk = *tmp_disk;
  node.threads = std::max<int64_t>(to_integer(fields[7]).value_or(1), 1);
  node.cores = std::max<int64_t>(to_integer(fields[8]).value_or(1), 1);
  node.sockets = to_integer(fields[9]).value_or(1);
  node.gres = parse_gres(fields[5]);
  node.features = fields[6] == kNone ? Strings{} : split(fields[6], ",");
  return {};
}

}  // namespace

Result<Cluster> ask_cluster() {
  Cluster cluster;
  const auto nodes =
      TRY(ask_sinfo({"--all", "--Node", "--exact", "--format=%N|%R|%c|%m|%d|%G|%f|%Z|%Y|%X"}, 10));
  for (const auto& fields : nodes) TRY(add_node(fields, cluster));
  const Strings partitions =
      TRY(ask_slurm({"scontrol", "--all", "--oneliner", "show", "partition"}));
  for (const auto& line : partitions) {
    const Strings words = split(line, " ");
    if (const auto name = value_in(words, "PartitionName"))
      cluster.partitions[*name] = {gives_whole_nodes(words), words};
  }
  return cluster;
}

GpuModel gpu_model_of(const ClusterNode& node, const Gres& gres, const GpuSettings& settings) {
  if (gres.name != "gpu") return {};
  return model_on_node(gres.type, gpu_types(node.gres), node.features, settings);
}

Result<SlurmSettings> ask_controller_settings() {
  SlurmSettings settings;
  const Strings lines = TRY(ask_slurm({"scontrol", "show", "config"}));
  for (const std::string_view line : lines) {
    const size_t equals = line.find('=');
    if (equals == std::string_view::npos) continue;
    const std::string_view value = trim(line.substr(equals + 1));
    // A key that may repeat is shown as "Epilog[0]".
    const std::string_view key = trim(line.substr(0, std::min(equals, line.find('['))));
    if (value != kNone) settings.add(key, std::string(value));
  }
  return settings;
}

}  // namespace stagehand
