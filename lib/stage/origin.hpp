// The real directory of a job that works in a copy. Its user may rename it, and make another of the
// same name.
#pragma once

#include "stage/workspace.hpp"
#include "sync/index.hpp"

namespace stagehand {

// The start of the name of a file by which a job tells others that it has a copy of a directory.
inline constexpr std::string_view kClaimPrefix = ".stagehand-tmp-copy-";

// Gives whether there is a directory at the origin's path. One that is not the origin is an error.
Result<bool> has_origin(const Workspace& workspace, Index& index);

// Stores the path that `origin` has now. The caller holds the workspace's lock.
Result<> follow_origin(Workspace& workspace, Index& index, const Dir& origin);

}  // namespace stagehand
