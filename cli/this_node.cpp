#include "cli/this_node.hpp"

#include "config/config.hpp"
#include "slurm/slurm_command.hpp"
#include "sys/dir.hpp"
#include "sys/environment.hpp"

namespace stagehand::cli {

Strings names_of_this_node() {
  const Environment environment = Environment::of_process();
  const std::string name = node_name(environment);
  if (environment.find("SLURMD_NODENAME")) return {name};
  const Strings aliases =
      split(join(ask_slurm({"scontrol", "show", "aliases", name}).value_or(Strings{}), " "), " ");
  return aliases.empty() ? Strings{name} : aliases;
}

Strings nodes_served_here(const Cluster& cluster, const SlurmSettings& slurm) {
  Strings nodes = names_of_this_node();
  std::erase_if(nodes, [&](const std::string& name) { return !cluster.nodes.contains(name); });
  if (Environment::of_process().find("SLURMD_NODENAME")) return nodes;
  const std::string pid_file = slurm.get("SlurmdPidFile");
  if (pid_file.find("%n") == std::string::npos) return nodes;
  for (const auto& node : cluster.nodes) {
    if (is_regular_file(for_node(pid_file, node.first))) add_once(nodes, node.first);
  }
  return nodes;
}

bool is_controller(const SlurmSettings& slurm) {
  for (const auto& host : slurm.all("SlurmctldHost")) {
    if (has({node_name({}), "localhost"}, host.substr(0, host.find_first_of("(.")))) return true;
  }
  return is_regular_file(slurm.get("SlurmctldPidFile"));
}

}  // namespace stagehand::cli
