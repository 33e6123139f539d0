// The only way from root to the user's code.
#pragma once

#include "root/site.hpp"
#include "store/errands.hpp"

namespace stagehand::root {

// Starts the program as the run's user, with nothing of root's open or set, and gives its reply.
// At the limit it is killed and abandoned (ETIMEDOUT).
Result<ErrandReply> send_errand(const Site& site, const Run& run, ErrandRequest request,
                                Milliseconds limit);

}  // namespace stagehand::root
