// Setting an exclusive pair right after a pass that was killed. The job may have renamed or removed
// the files since, so the next pass might never come to their names.
#pragma once

#include "sync/moves.hpp"

namespace stagehand {

// If the last pass did not end: enters what it had done, removes its temporary files and locks, and
// finds the moves again.
Result<> begin_pass(Pair& pair, Moves& moves);
void end_pass(Pair& pair);

}  // namespace stagehand
