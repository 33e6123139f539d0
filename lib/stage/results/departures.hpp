// Which files at the destination have to go, because they have gone from scratch.
#pragma once

#include "stage/results/sender.hpp"

namespace stagehand {

// Before a delivery to a copied origin. Where a file has become a directory, or the other way
// round, the old one moves to replaced-JOBID. From there it is removed like any other, once all has
// arrived.
Result<> clear_the_way(const Job& job, Books& books);

// The same for one who needs only the names that show through.
Result<Strings> settle_shown(const Job& job);
// When the job has ended: what it removed is settled by the first look. Its user may empty a held
// copy.
void settle_missing(const Workspace& workspace, Books& books);

// After a delivery that brought all that it should. `is_busy`: a checkpoint was passed over, or is
// in doubt. In place, only what was `missing` before the delivery counts, since what was renamed
// later has not arrived.
std::vector<Placed> departed(const Job& job, const DeliveryRule& rule, const Placements& placements,
                             const std::set<std::string>& missing, bool is_busy);

}  // namespace stagehand
