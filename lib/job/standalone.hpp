// Staging with no plugin and no root: the user makes the records that root would have made.
#pragma once

#include "stage/transfer.hpp"

namespace stagehand {

// Where this user's own runs, and their cache, are on this machine.
std::string own_store();
// Whether the process that made one of those is gone.
bool is_abandoned(const Run& run);

// Stages, runs the command, returns the results, and exits as the command did.
[[noreturn]] void run_standalone(const Plan& plan, const Strings& command, const Config& config,
                                 const std::atomic<bool>* interrupted);

}  // namespace stagehand
