// Giving up what a node keeps: cache entries, and held results.
#pragma once

#include "root/site.hpp"
#include "store/run.hpp"

namespace stagehand::root {

// Frees that many bytes on a store's disk, or if that cannot be done, nothing. Idle cache entries
// go first, and then, unless the site sets keep_held, the oldest results that have been held for a
// week. Each of those gets a last try at delivery.
void make_room(const Site& site, const std::string& node, const std::string& store, uint64_t needed,
               Milliseconds limit);

// Deletes held results, and has their owner told. Fails while the owner is fetching them.
Result<> expire(const Site& site, const Run& run, const std::string& why);

}  // namespace stagehand::root
