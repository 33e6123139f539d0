// The job's renames, repeated at the remote end before anything is written there.
#pragma once

#include "sync/directories.hpp"
#include "sync/find_moves.hpp"

namespace stagehand {

// Frees the names that have changed between file and directory, too. A remote file that is in the
// way becomes NAME.replaced-JOBID, and is removed like any other, once all has arrived.
//
// A checkpoint keeps its old name as well, until a save replaces or removes it. Only a checkpoint
// that has been saved is renamed to a checkpoint's name, and only if `moves_checkpoints`.
Result<> apply_moves(Pair& pair, Moves& moves, RemoteDirectories& directories,
                     const std::function<bool(std::string_view name)>& is_checkpoint,
                     bool moves_checkpoints);

// Enters those that were made just before a crash.
Result<> enter_interrupted_moves(Pair& pair, bool was_final);

}  // namespace stagehand
