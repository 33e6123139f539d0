// The copy of an origin that a job sees in its place. The caller holds the workspace's lock.
#pragma once

#include "stage/in/extent.hpp"
#include "stage/transfer.hpp"

namespace stagehand {

// `appended` are files that the script only appends to, which other jobs may be about to make too.
Result<Totals> make_mirror(const Job& job, CopyExtent extent, const Strings& appended);

// Brings in what others have made or changed at these names in the origin, or below them, and takes
// away what they have removed. Nothing that the job has changed is touched.
Result<> refresh_mirror(const Job& job, const Strings& names);

}  // namespace stagehand
