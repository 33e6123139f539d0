#include "cli/this_node.hpp"

#include "cluster/slurm_command.hpp"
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

}  // namespace stagehand::cli
