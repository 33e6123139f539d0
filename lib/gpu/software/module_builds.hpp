// What the name of an environment module gives away.
#pragma once

#include "gpu/software/software.hpp"
#include "sys/environment.hpp"

namespace stagehand {

// From a name such as "CUDA/11.7.0" or "PyTorch/2.1.2-foss-2022b".
std::optional<Build> build_of_module(const std::string& name);

// Those in $LOADEDMODULES, the last loaded first.
std::vector<Use> module_uses(const Environment& variables);

}  // namespace stagehand
