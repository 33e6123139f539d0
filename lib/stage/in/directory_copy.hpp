// The copy of an origin that a job sees in its place. The caller holds the workspace's lock.
#pragma once

#include "stage/in/extent.hpp"
#include "stage/transfer.hpp"

namespace stagehand {

Result<Totals> make_directory_copy(const Job& job, CopyExtent extent);

}  // namespace stagehand
