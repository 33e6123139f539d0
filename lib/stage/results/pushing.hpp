// What a delivery's rule means for the files that it sends from scratch.
#pragma once

#include "stage/results/changes.hpp"
#include "sync/push.hpp"

namespace stagehand {

// `routes` are those of the files that are being sent, by which links follow their targets.
Pushing pushing_for(const Sources& sources, const std::vector<Route>& routes, bool may_merge);

}  // namespace stagehand
