// What a new submission gets with its checkpoints: ORIGIN/.stagehand-saved-KEY names the files that
// were saved with them. KEY stands for the user and the patterns.
#pragma once
#include "stage/workspace.hpp"
#include "sync/index.hpp"

namespace stagehand {

inline constexpr std::string_view kSavedPrefix = ".stagehand-saved-";

// The names of the saved files, for a job that has found these checkpoints. Both are relative to
// the origin.
Result<Strings> saved_files_of(const Workspace& workspace, const Strings& found);
// Adds the files of this run, and notes the run as the latest of its chain. Unless it
// `has_checkpoint`, that takes one in the index.
Result<> record_saved_files(const Workspace& workspace, const Index& index, bool has_checkpoint);
// Whether another job, or another run of this one, has gone on from the checkpoints.
bool was_continued(const Workspace& workspace);

}  // namespace stagehand
