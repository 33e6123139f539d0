// Which files at the destination have to go, because they have gone from scratch.
#pragma once

#include "stage/results/changes.hpp"

namespace stagehand {

// After a delivery that brought all that it should. `is_busy`: a checkpoint was passed over, or is
// in doubt. In place, a removal waits if a file that was made by `unsent_since` may be from before
// it.
Strings removed_names(const Sources& sources, bool is_busy, int64_t unsent_since);

}  // namespace stagehand
