// Root's part in the cache: it makes each user's directory, and evicts entries whole.
#pragma once

#include "store/run.hpp"

namespace stagehand {

// Evicts the least recently used, but none in use, until the cache is within its size.
// Gives how many went.
int trim_cache(const std::string& store, const Share& limit);

// Only root can evict other users' entries, and only the job knows how much room it needs. So while
// a new run is being staged, a process of root's stands by for its request (see room.hpp).
void stand_by_to_evict(const Run& run);

}  // namespace stagehand
