#include "cluster/slurm_command.hpp"

#include <config.h>

#include "sys/process.hpp"

namespace stagehand {

Result<Strings> ask_slurm(Strings arguments) {
  Environment environment = Environment::of_process();
  for (const auto& name : environment.names()) {
    for (const char* prefix : {"SINFO_", "SQUEUE_", "SCONTROL_", "SLURM_CLUSTERS"}) {
      if (name.starts_with(prefix)) environment.unset(name);
    }
  }
  // sudo and systemd drop a Slurm outside /usr from $PATH.
  const std::string search_path = environment.get("PATH") + ":" SLURM_PREFIX "/bin";
  arguments[0] = find_program(arguments[0], search_path).value_or(arguments[0]);
  return split(TRY(output_of({.arguments = std::move(arguments), .environment = environment})),
               "\n");
}

}  // namespace stagehand
