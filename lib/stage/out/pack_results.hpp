// Results with the flag "pack".
#pragma once

#include "stage/out/clash.hpp"
#include "stage/transfer.hpp"

namespace stagehand {

// Stands for all the files of an archive: it differs if any of them does.
FileInfo fingerprint_of(const Listing& members);

// The archive appears whole or not at all, and takes its name as any result does.
CopyReport pack_results(const Job& job, const Listing& members, const std::string& archive,
                        ClashSettler& settler, ClashRules rules);

}  // namespace stagehand
