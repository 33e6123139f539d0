// The two ends of a run: its scratch is held, or discarded.
#pragma once

#include "store/run.hpp"

namespace stagehand {

enum class Fate : uint8_t { hold, discard };
inline Strings names_of(Fate /*any*/) { return {"hold", "discard"}; }

// Moves the scratch beside its record, which frees its name for a requeue of the job. It needs no
// free block or inode.
Result<> hold_run(Run& run);
// Only for a run whose results are known to be safe.
Result<> discard_run(const Run& run);
// Only the run's directory, and the link to it in its user's list.
Result<> discard_record(const std::string& run, uid_t user);

}  // namespace stagehand
