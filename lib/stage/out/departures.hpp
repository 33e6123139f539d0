// Which files at the destination have to go, because they have gone from scratch.
#pragma once

#include "stage/out/sender.hpp"

namespace stagehand {

// Before a delivery to a copied origin. Where a file has become a directory, or the other way
// round, the old one moves to replaced-JOBID. From there it is removed like any other, once all has
// arrived.
Result<> clear_the_way(const Job& job, Books& books);

// After a delivery that brought all that it should. `is_busy`: a checkpoint was passed over, or is
// in doubt.
std::vector<Placed> departed(const Job& job, const Order& order, const Placements& placements,
                             bool is_busy);

}  // namespace stagehand
