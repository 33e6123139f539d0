// The origin's directories, which a script that starts in scratch expects to find there.
#pragma once

#include "stage/transfer.hpp"

namespace stagehand {

inline constexpr size_t kMostSkeletonDirectories = 1000;

// Makes $TMPDIR, each directory at the top of the origin, and its empty ones at any depth. A deeper
// one with files in it is left out, since a program might take it for work that is done.
Result<> make_skeleton(const Job& job);

}  // namespace stagehand
