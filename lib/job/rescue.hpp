// Results that their destinations do not take go to scratch.rescue_dir.
#pragma once

#include "stage/results/delivery.hpp"

namespace stagehand {

// Copies what has not arrived, and tells the user why. With no such directory, nothing is done.
// The caller holds the workspace's lock.
Delivery rescue(const Job& job, Verify verify, std::string_view why);

}  // namespace stagehand
