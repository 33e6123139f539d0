// Mounting by descriptor, so that no path can be swapped meanwhile. It needs Linux 5.12.
#pragma once

#include "sys/fd.hpp"

namespace stagehand {

// From now on this process's mounts are its own. It still gets those that the machine makes.
Result<> enter_mount_namespace();

enum class Submounts : uint8_t { leave, take };
enum class Writing : uint8_t { allowed, refused };

// A mount of that file or directory which is not attached anywhere yet. `name` is for messages.
Result<Fd> clone_mount(int source, std::string_view name, Submounts submounts);
// Makes such a mount nosuid and nodev, and keeps what is mounted in it from other namespaces.
Result<> disarm_mount(const Fd& mount, std::string_view name, Writing writing);
Result<> attach_mount(const Fd& mount, int target, std::string_view name, Writing writing);

}  // namespace stagehand
