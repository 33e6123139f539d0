#include "cluster/cluster.hpp"

#include <algorithm>

#include "cluster/slurm_command.hpp"

namespace stagehand {
namespace {

constexpr std::string_view kNone = "(null)";

Failure unreadable(std::string_view line) {
  return fail("sinfo printed a line that is not understood: {}", excerpt(line));
}

// Slurm shortens 2048 to 2K.
std::optional<int64_t> parse_count(std::string_view typed) {
  const size_t power = std::string_view("KMG").find(typed.back());
  if (power == std::string_view::npos) return to_integer(typed);
  const auto number = to_integer(typed.substr(0, typed.size() - 1));
  if (!number) return std::nullopt;
  return *number << (10 * (power + 1));
}

std::string without_parentheses(std::string_view value) {
  std::string kept;
  bool inside = false;
  for (const char letter : value) {
    inside = inside || letter == '(';
    if (!inside) kept += letter;
    inside = inside && letter != ')';
  }
  return kept;
}

// sinfo prints a node once for each of its partitions.
Result<> add_node(std::string_view line, Cluster& cluster) {
  const Strings fields = split(line, "|");
  if (fields.size() != 7) return unreadable(line);
  const auto cpus = to_integer(fields[2]);
  const auto memory = to_integer(fields[3]);
  const auto tmp_disk = to_integer(fields[4]);
  if (!cpus || !memory || !tmp_disk) return unreadable(line);
  ClusterNode& node = cluster.nodes[fields[0]];
  add_once(node.partitions, fields[1]);
  std::ranges::sort(node.partitions);
  node.cpus = *cpus;
  node.memory = *memory;
  node.tmp_disk = *tmp_disk;
  node.gres = parse_gres(fields[5]);
  node.features = fields[6] == kNone ? Strings{} : split(fields[6], ",");
  return {};
}

}  // namespace

std::vector<Gres> parse_gres(std::string_view list) {
  std::vector<Gres> all;
  for (const auto& item : split(without_parentheses(list), ",")) {
    Strings parts = split(item, ":");
    std::erase(parts, "no_consume");
    if (parts.empty()) continue;
    const auto count = parts.size() > 1 ? parse_count(parts.back()) : std::nullopt;
    if (count) parts.pop_back();
    all.push_back({parts[0], parts.size() > 1 ? parts[1] : "", count.value_or(1)});
  }
  return all;
}

Result<Cluster> ask_cluster() {
  Cluster cluster;
  const Strings partitions = TRY(ask_slurm({"sinfo", "--all", "--noheader", "--format=%R|%h"}));
  for (const auto& line : partitions) {
    const Strings fields = split(line, "|");
    if (fields.size() != 2) return unreadable(line);
    cluster.partitions[fields[0]].exclusive = fields[1] == "EXCLUSIVE";
  }
  const Strings nodes = TRY(ask_slurm(
      {"sinfo", "--all", "--noheader", "--Node", "--exact", "--format=%N|%R|%c|%m|%d|%G|%f"}));
  for (const auto& line : nodes) TRY(add_node(line, cluster));
  return cluster;
}

GpuModel gpu_model_of(const ClusterNode& node, const Gres& gres, const GpuSettings& settings) {
  if (gres.name != "gpu") return {};
  // Features describe the node, so they say nothing of one kind among several.
  const bool alone = std::ranges::count(node.gres, "gpu", &Gres::name) == 1;
  return alone ? model_of_node(gres.type, node.features, settings)
               : model_of_type(gres.type, settings);
}

Result<ControllerSettings> ask_controller_settings() {
  ControllerSettings settings;
  const Strings lines = TRY(ask_slurm({"scontrol", "show", "config"}));
  for (const std::string_view line : lines) {
    const size_t equals = line.find('=');
    if (equals == std::string_view::npos) continue;
    const std::string_view value = trim(line.substr(equals + 1));
    settings.emplace(trim(line.substr(0, equals)), value == kNone ? "" : value);
  }
  return settings;
}

}  // namespace stagehand
