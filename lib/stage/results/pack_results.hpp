// Results with the flag "pack".
#pragma once

#include "stage/results/changes.hpp"
#include "sync/place.hpp"

namespace stagehand {

// The archive appears whole or not at all, and is entered in the index by its own path. Gives where
// it went. The members are brought up to date as they are read.
std::optional<std::string> pack_results(const Sources& sources, Archive& archive, Placer& placer);

}  // namespace stagehand
