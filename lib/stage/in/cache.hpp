// Inputs with the flag "cache": kept on the node, read-only, and shown to the job through a link.
#pragma once

#include "stage/in/cache_refresh.hpp"
#include "stage/selection.hpp"

namespace stagehand {

// The routes lead into scratch, as if the input were not cached.
Result<Staged> stage_cached(const Job& job, const Spec& spec, const std::vector<Route>& routes,
                            const Places& places);

}  // namespace stagehand
