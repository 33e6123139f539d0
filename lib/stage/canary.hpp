// A file that is missing from the copy of an origin was deleted by the job, or else by a cleaner or
// a power cut. An old, empty file beside the copy would go first.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <array>

#include "stage/workspace.hpp"
#include "sys/path.hpp"

namespace stagehand {

inline std::string canary_path(const Workspace& workspace) {
  return join_path(parent_path(workspace.scratch()), "canary");
}

inline Result<> make_canary(const Workspace& workspace) {
  const std::array<timespec, 2> long_ago{{{0, UTIME_NOW}, {1, 0}}};
  futimens(TRY(open_file(canary_path(workspace), O_WRONLY | O_CREAT, 0600)).get(), long_ago.data());
  return {};
}

// Whether only the job can have removed anything.
inline bool canary_lives(const Workspace& workspace) {
  return info_of(canary_path(workspace)).value_or(FileInfo{}).changed > boot_time();
}

}  // namespace stagehand
