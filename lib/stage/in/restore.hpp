// Bringing back the state from which a computation goes on.
#pragma once

#include "stage/selection.hpp"
#include "stage/transfer.hpp"

namespace stagehand {

struct Restored {
  Totals all;
  uint64_t saved_files = 0;
};

// The checkpoints in the origin, the files that were saved with them, and all that earlier runs of
// the job delivered. It comes after the inputs, since what an earlier run made of those is newer.
Result<Restored> restore(const Job& job, const Places& places);

}  // namespace stagehand
