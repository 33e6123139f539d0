// Mounting by descriptor, so that no path can be swapped meanwhile. A bind needs only mount(2).
#pragma once

#include <map>

#include "sys/mount_table.hpp"

namespace stagehand {

// From now on this process's mounts are its own. It still gets those that the machine makes.
Result<> enter_mount_namespace();

enum class Writing : uint8_t { allowed, refused };

// For a process that has a mount namespace of its own. Each mount is nosuid, nodev and private, and
// no more open than its source. Both calls give the top of the new mount. `name` is for messages.
class Mounter {
 public:
  Result<Fd> bind(int source, int target, std::string_view name, Writing writing);
  // For a mount from detach_mount, which another process may have made.
  Result<Fd> attach(const Fd& detached, int target, std::string_view name, Writing writing);

  // Does the same to what was mounted inside the sources, which has come along. No mount is safe to
  // use before this.
  Result<> finish();

 private:
  Result<unsigned long> restrictions_of(int source);
  Result<Fd> move_from(const char* place, int source, int target, std::string_view name,
                       Writing writing);

  std::map<std::string, Writing> made_;  // by id
  std::vector<MountEntry> known_;
};

// A mount of that file or directory which can be passed to another namespace. It needs Linux 5.2.
Result<Fd> detach_mount(int source, std::string_view name);

}  // namespace stagehand
