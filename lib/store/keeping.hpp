// Root's part at the end of a run: its scratch is removed, or held.
#pragma once

#include "store/run.hpp"

namespace stagehand {

// Moves the scratch beside its record, which frees its name for a requeue of the job.
Result<> hold_run(Run& run);
// The names are gone at once, and the space follows.
Result<> discard_run(const Run& run);
bool has_trash(const std::string& store);
// Removes what was discarded in a store.
Result<> empty_trash(const std::string& store);
// Moves a directory of the store's to its trash, and starts the removal.
Result<> throw_away(const std::string& store, const Dir& parent, const std::string& name);

}  // namespace stagehand
