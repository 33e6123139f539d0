// What kind of file system a directory is on, and how much room it has.
#pragma once

#include <cstdint>

#include "sys/dir.hpp"

namespace stagehand {

struct FileSystem {
  bool remote = false;  // NFS, Lustre, GPFS and the like; FUSE counts too
  uint64_t free = 0;    // bytes that a user may still take
  uint64_t capacity = 0;
};

Result<FileSystem> file_system_of(const Dir& directory);

}  // namespace stagehand
