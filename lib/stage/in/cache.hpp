// Inputs with the flag "cache": kept on the node, read-only, and shown to the job through a link.
#pragma once

#include "stage/selection.hpp"
#include "stage/transfer.hpp"

namespace stagehand {

struct Staged {
  Totals all;
  Totals cached;  // of which the node had already

  Staged& operator+=(const Staged& more) {
    all += more.all;
    cached += more.cached;
    return *this;
  }
};

// The routes lead into scratch, as if the input were not cached.
Result<Staged> stage_cached(const Job& job, const Spec& spec, const std::vector<Route>& routes,
                            const Places& places);

struct CachedTree {
  std::string path;
  Staged staged;
};

// A faithful copy, to lay an overlay on. The directories at its top that are named stay empty.
Result<CachedTree> cache_directory(const Job& job, const std::string& path, const Strings& emptied);

}  // namespace stagehand
