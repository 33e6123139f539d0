// What kind of file system a directory is on, and how much room it has.
#pragma once

#include <cstdint>

#include "sys/dir.hpp"

namespace stagehand {

struct FileSystem {
  bool remote = false;  // NFS, Lustre, GPFS and the like; FUSE counts too
  uint64_t free = 0;    // bytes that a user may still take
  uint64_t capacity = 0;
  bool out_of_inodes = false;
  bool in_memory = false;
  bool read_only = false;
  bool forbids_programs = false;
};

Result<FileSystem> file_system_of(const Dir& directory);

inline constexpr uint32_t kFuse = 0x65735546;  // EL8's headers lack it

// `kinds` are those of statfs(2).
bool is_on_file_system(int descriptor, std::initializer_list<int64_t> kinds);
// Where this host has mounted file servers.
Strings file_server_mounts();

// What a tree takes on its disk. It follows no link and enters no mount.
uint64_t disk_usage(std::string path);

// The option by which the mount that holds a real path keeps flock(2) to one node, if it has one.
std::optional<std::string> local_lock_option(const std::string& path,
                                             const char* mounts = "/proc/self/mounts");

}  // namespace stagehand
