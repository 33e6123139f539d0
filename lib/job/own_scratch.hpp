// Scratch under $TMPDIR. The user controls that path, so root never touches it. Removing and
// sheltering do nothing to a scratch that root keeps.
#pragma once

#include "stage/transfer.hpp"

namespace stagehand {

// Makes ROOT/JOBID, or a longer name if that is taken, and gives its path.
Result<std::string> make_own_scratch(const std::string& root, const Context& context);
// The name is gone at once, and the space follows.
Result<> remove_own_scratch(const Workspace& workspace);
// Moves it into the workspace, since the site may wipe $TMPDIR after the job. Gives 0, or
// the free bytes that the store would need.
Result<uint64_t> move_scratch_to_store(const Job& job);

}  // namespace stagehand
