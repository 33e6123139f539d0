// "uv run", "pixi run" and "poetry run".
#pragma once

#include <optional>

#include "script/commands.hpp"
#include "sys/environment.hpp"

namespace stagehand {

struct ProjectRun {
  std::string prefix;
  Strings command;
  Certainty certainty;  // the tool may change the environment first
};

// Nothing for any other command.
std::optional<ProjectRun> project_run(const Strings& words, const Environment& variables);

}  // namespace stagehand
