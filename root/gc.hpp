// Clearing up a node: results that are held, and runs whose epilog never came.
#pragma once

#include "root/site.hpp"
#include "store/cache_index.hpp"

namespace stagehand::root {

void collect(const Site& site, const std::string& node, GcReply& reply,
             Acting acting = Acting::for_real);

}  // namespace stagehand::root
