// Staging with no plugin and no root: this process does what slurmstepd and the epilog would.
#pragma once

#include <atomic>

#include "config/config.hpp"
#include "plan/plan.hpp"
#include "store/requests.hpp"

namespace stagehand {

// Stages, runs the command, returns the results, and exits as the command did.
[[noreturn]] void run_standalone(Plan plan, const Strings& command, const Config& config,
                                 const Programs& programs, const std::atomic<bool>* interrupted);

}  // namespace stagehand
