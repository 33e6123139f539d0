// Which changed files go whole, which as new bytes, and which as checkpoints.
#pragma once

#include "stage/checkpoint/checkpoints.hpp"
#include "stage/results/changes.hpp"

namespace stagehand {

struct Knowledge {
  const Places& places;
  const Checkpoints& checkpoints;
  const Manifest& manifest;
  const Baselines& baselines;
};

// Moves files from `writes` to `checkpoints` and `appends`.
void sort_out(Changes& changes, const Knowledge& known);

}  // namespace stagehand
