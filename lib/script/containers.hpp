// Commands that run another in a container: Apptainer's, enroot's, and srun with pyxis.
#pragma once

#include <optional>

#include "script/commands.hpp"
#include "script/files.hpp"
#include "sys/environment.hpp"

namespace stagehand {

struct ContainerRun {
  std::string image{};
  Strings command{};
  std::vector<files::Bind> binds{};
  Environment variables{};  // those that options set
  std::string directory{};
  bool has_gpu = true;
  Certainty certainty = Certainty::certain;
};

// For srun, it leaves `command` empty.
std::optional<ContainerRun> container_run(const Strings& words, const Environment& variables);

// A script that sets the image's variables. Call it inside.
std::string container_profile();

}  // namespace stagehand
