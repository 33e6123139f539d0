// What a user's copy may be mounted over. A setuid program in the job reads the copy in place of
// the real files, so this is a boundary of privilege; see docs/security.md.
#pragma once

#include "sys/dir.hpp"

namespace stagehand {

// Opens the directory or regular file at a real path, if the caller may cover it. `shared` are the
// real paths of the roots below which the site allows that for other people's files.
Result<Fd> open_mount_point(const std::string& path, const Strings& shared);

// Fails if the real path is a part of the system, or contains one.
Result<> check_outside_system(const std::string& path);

// For the roots of a setting.
Strings real_paths(Strings roots);
// The outermost of those that a real path lies in.
std::optional<std::string> root_above(const Strings& roots, const std::string& path);

}  // namespace stagehand
