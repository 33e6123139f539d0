// A project quota on a scratch. Its user can leave the project, so this stops only accidents.
#pragma once

#include "store/run.hpp"

namespace stagehand::root {

// Gives the run a project.
Result<> limit_scratch(Run& run, uint64_t bytes);
void lift_limit(const Run& run);

}  // namespace stagehand::root
