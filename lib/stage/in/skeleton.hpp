// The origin's directories, which a script that starts in scratch expects to find there.
#pragma once

#include "stage/transfer.hpp"

namespace stagehand {

inline constexpr size_t kMostSkeletonDirectories = 1000;

// Gives a directory that only stands for one of the origin's the mode and default ACL of that one,
// so that new files, and a "chmod", come out as they would have there.
// Gives what the origin has.
FileInfo stand_in(const std::string& origin, const std::string& path);

// Makes $TMPDIR, each directory at the top of the origin, and its empty ones at any depth. A deeper
// one with files in it is left out, since a program might take it for work that is done.
Result<> make_skeleton(const Job& job);

}  // namespace stagehand
