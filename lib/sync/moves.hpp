// The job's renames, repeated at the remote end before anything is written there.
#pragma once

#include "sync/directories.hpp"
#include "sync/find_moves.hpp"

namespace stagehand {

struct Moving {
  std::function<bool(std::string_view name)> is_checkpoint = [](std::string_view) { return false; };
  bool moves_checkpoints = true;
  bool moves_late_targets = true;
};

// Frees the names that have changed between file and directory, too. A remote file that is in the
// way becomes NAME.replaced-JOBID, and is removed like any other, once all has arrived.
//
// A checkpoint keeps its old name as well, until a save replaces or removes it. Only a checkpoint
// that has been saved is renamed to a checkpoint's name, and only if `moves_checkpoints`.
//
// Afterwards, only the entries of files that have yet to be moved have the identity of a file that
// is no longer at their names. Gives whether the late targets are among those.
Result<bool> apply_moves(Pair& pair, Moves moves, RemoteDirectories& directories,
                         const Moving& how);

// Enters those that were made just before a crash or an error. Gives whether there were any.
Result<bool> enter_interrupted_moves(Pair& pair, bool was_final);

}  // namespace stagehand
