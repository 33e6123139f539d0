// Looking at one end of a name, to tell what has become of it since its entry was made.
#pragma once

#include "sync/pair.hpp"

namespace stagehand {

// Absent where a directory on the way has become a file, and for an overlay's whiteout.
Result<std::optional<FileInfo>> look_at_local(const std::string& path);
// Asks the file server, and not this node's cache.
Result<std::optional<FileInfo>> look_at_remote(const std::string& path);

// Whether the local file's stamp is as its entry has it. For a directory, only the mode counts.
bool has_local_stamp(const IndexEntry& entry, const FileInfo& info);
// The entry by which this version of a file or directory is an input, if it is one.
std::optional<IndexEntry> input_entry(const Index& index, std::string_view name,
                                      const FileInfo& info);
// For a file that has its stamp: whether its contents differ all the same, as after a write through
// mmap. Such a file is given a new time, so that all else sees the change.
bool changed_in_secret(const IndexEntry& entry, const std::string& path, const FileInfo& info);

// A hash of a file's group and ACL.
uint64_t rights_of(const Fd& file, const FileInfo& info);
// Whether it is the job that has given the local file those. Otherwise the remote file keeps its
// own.
bool has_new_rights(const IndexEntry& entry, uint64_t rights, Change remote);

// By stamps alone, a file that has grown, or has only a new time, is `changed`.
enum class Depth : uint8_t { stamps, contents };
// `there` is what `path` has now. One without a stamp is `created`; the caller knows if it is
// older.
Change remote_change(const IndexEntry& entry, const std::string& path,
                     const Result<std::optional<FileInfo>>& there, Depth depth = Depth::contents);

}  // namespace stagehand
