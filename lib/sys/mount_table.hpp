// The mounts of a namespace, as /proc/PID/mountinfo lists them. Reading it asks no file server.
#pragma once

#include "sys/fd.hpp"
#include "sys/strings.hpp"

namespace stagehand {

inline constexpr const char* kOwnMountTable = "/proc/self/mountinfo";

struct MountEntry {
  std::string id;  // which a later mount may get again
  std::string parent;
  std::string device;
  std::string path;
  Strings options;  // the mount's own, such as ro and noexec
  std::string type;
};

// From the start of the open file, however often it has been read.
Result<std::vector<MountEntry>> read_mount_table(const Fd& table);
Result<std::vector<MountEntry>> own_mounts();

// The id of the mount through which a file was opened; empty if it cannot be told.
std::string mount_of(int descriptor);

}  // namespace stagehand
