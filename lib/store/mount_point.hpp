// What a user's copy may be mounted over. A setuid program in the job reads the copy in place of
// the real files, so this is a boundary of privilege; see docs/security.md.
#pragma once

#include "sys/dir.hpp"

namespace stagehand {

// Opens the directory or regular file at a real path, if the caller may cover it. `shared` are the
// real paths of the roots below which the site allows that for other people's files.
Result<Fd> open_mount_point(const std::string& path, const Strings& shared);

// Programs believe what they read in /proc, /sys and cgroups, whoever owns it.
bool is_kernels(const Fd& file);

// Fails if the real path is a part of the system, or contains one.
Result<> check_outside_system(const std::string& path);

// For the roots of a setting.
Strings real_paths(Strings roots);
// A real path and the directories above it, up to the outermost of those that it lies in. None if
// it lies in none.
Strings levels_to_root(const Strings& roots, const std::string& path);

}  // namespace stagehand
