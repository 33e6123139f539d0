// Results with the flag "pack".
#pragma once

#include "stage/results/clash.hpp"
#include "stage/transfer.hpp"

namespace stagehand {

// How an archive takes its name.
struct Placing {
  ClashSettler& settler;
  ClashRules rules;
  std::function<void(const std::string& path, const FileInfo& there)> landed;
};

// The archive appears whole or not at all. The members are brought up to date as they are read.
CopyReport pack_results(const Job& job, Listing& members, const std::string& archive,
                        const Placing& placing);

}  // namespace stagehand
