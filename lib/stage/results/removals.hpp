// Removing at the destination what the job has removed in scratch.
#pragma once

#include "stage/ledger.hpp"
#include "stage/transfer.hpp"

namespace stagehand {

bool is_as_placed(FileInfo there, const Placed& placed);

// Each goes only if it is still as the ledger knows it, and a directory only if it is empty.
CopyReport remove_placed(const Job& job, std::vector<Placed> gone, Ledger& ledger);

}  // namespace stagehand
