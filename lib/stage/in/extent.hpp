// How much of a directory --stage copies, and what shows through instead. Nothing here writes.
#pragma once

#include "config/config.hpp"
#include "copy/listing.hpp"
#include "stage/shown.hpp"

namespace stagehand {

struct CopyExtent {
  Listing listing;
  std::vector<Shown> shown;
};

// `context` gives the directory, and what is to stay real. Those nearest the top are copied first,
// and the smaller before the larger. It fails if the top itself is past the budget.
Result<CopyExtent> extent_of(const Context& context, const std::string& copy,
                             const StageBudget& budget, int threads);

}  // namespace stagehand
