// Giving a copy the mode and modification time of its source. The group is left to the destination.
#pragma once

#include "sys/dir.hpp"

namespace stagehand {

// `denied` are permissions that it does not get.
// Gives what the file then looks like. A file system that has no modes or times is no failure.
// A source with no mode at all, not even a kind, leaves the copy's alone.
Result<FileInfo> keep_attributes(int copy, const std::string& path, const FileInfo& source,
                                 mode_t denied);
// Gives a directory the group and the ACLs of the one at `source`.
void keep_directory_rights(int copy, const std::string& path, const std::string& source,
                           const FileInfo& info);
void keep_link_time(const Dir& directory, const std::string& name, const FileInfo& source);

}  // namespace stagehand
