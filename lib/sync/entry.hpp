// What a file was at both ends when they last agreed.
#pragma once

#include "sys/dir.hpp"

namespace stagehand {

// Enough of a file's attributes to tell that it has not changed. A time of 0 is not known.
struct Stamp {
  uint64_t size = 0;
  int64_t modified = 0;
  int64_t changed = 0;
  uint64_t identity =
      0;              // see identity_of; 0 for any file, as when the old one is known to be gone
  uint16_t mode = 0;  // with the kind; 0 if there is no file

  // A rename keeps it. A new file that gets a freed inode differs by its time of birth.
  static uint64_t identity_of(const FileInfo& info) {
    return info.inode + static_cast<uint64_t>(info.born) * 0x9e3779b97f4a7c15U;
  }
  static Stamp of(const FileInfo& info) {
    return {info.size, info.modified, info.changed, identity_of(info), info.mode};
  }
  [[nodiscard]] bool exists() const { return mode != 0; }
  [[nodiscard]] bool is_directory() const { return S_ISDIR(mode); }
  [[nodiscard]] bool has_kind_of(const FileInfo& info) const {
    return (mode & S_IFMT) == (info.mode & S_IFMT);
  }
  [[nodiscard]] bool has_size_and_time_of(const FileInfo& info) const {
    return exists() && size == info.size && modified == info.modified;
  }
  bool operator==(const Stamp&) const = default;
};

struct IndexEntry {
  // The values are stored.
  enum Flag : uint32_t {
    kInput = 1U << 0U,         // the local version was staged, so it is no result
    kImplied = 1U << 1U,       // only because the script names it
    kResumed = 1U << 2U,       // an earlier run of the job made it
    kSummed = 1U << 3U,        // `sum` is known
    kRacy = 1U << 4U,          // the local file may change and keep its stamp
    kOpen = 1U << 5U,          // it was being written when it was sent
    kDisposable = 1U << 6U,    // the remote file goes if the local one does
    kBackdated = 1U << 7U,     // the remote file has yet to get its time
    kUnseen = 1U << 8U,        // it took the place of a file that the job never saw
    kAppendOnly = 1U << 9U,    // the script names it only after ">>"
    kShared = 1U << 10U,       // the remote file has others' lines too
    kAppending = 1U << 11U,    // `next_size` bytes with `next_sum` were about to be appended
    kPatching = 1U << 12U,     // blocks of the remote file were about to be overwritten
    kMaking = 1U << 13U,       // the remote directory was about to be made
    kBeside = 1U << 14U,       // another file has the remote name; see `landed`
    kRescued = 1U << 15U,      // it went to a directory that stands in for its destination
    kPassthrough = 1U << 16U,  // the local file is a mount point for the remote one
    kDeleted = 1U << 17U,      // the job has removed the local file
    kFinal = 1U << 18U,        // on the top directory: no more removals are the job's
    kRestorable = 1U << 19U,   // a later run of the job gets it back
    kSavedFile = 1U << 20U,    // it goes with the checkpoints, in this run or an earlier one
    kConflict = 1U << 21U,     // both ends made, changed or moved the name
    kMoved = 1U << 22U,        // with kDeleted: the file is still there, under another name
    kBegun = 1U << 23U,  // of an intent: a pass, or a move that is a rename unless the next says so
    kLinking = 1U << 24U,
    kParking = 1U << 25U,  // the file moves out of another's way
  };

  // What holds for a file's next version too.
  static constexpr uint32_t kLasting =
      kRacy | kDisposable | kAppendOnly | kRescued | kRestorable | kSavedFile;

  // The key. A local file has an entry for each place that it came from or went to.
  std::string name;    // relative to the local directory
  std::string path{};  // relative to the remote one, or absolute; empty for the same name

  Stamp local{};
  Stamp remote{};
  uint64_t sum = 0;  // of the local.size bytes that were copied
  uint32_t flags = 0;
  std::string landed{};  // like `path`, where the remote file is somewhere else

  // With kShared: the start that the two files have in common.
  uint64_t common_size = 0;
  uint64_t common_sum = 0;
  // The version that was about to get the remote name, so that a crash does not make it another's.
  uint64_t next_size = 0;
  int64_t next_modified = 0;
  uint64_t next_sum = 0;
  // When the latest and the first delivery of it began; 0 if it was staged.
  int64_t round = 0;
  int64_t first_round = 0;
  int64_t deleted = 0;  // with kDeleted: when that was first seen
  uint64_t rights = 0;  // see rights_of; 0 if the local file has what the remote one had

  [[nodiscard]] bool has(uint32_t any) const { return (flags & any) != 0; }
  IndexEntry& set(uint32_t some, bool on = true) {
    flags = on ? flags | some : flags & ~some;
    return *this;
  }
  // An append or a patch has begun, and the remote file has yet to get its time.
  [[nodiscard]] bool is_being_updated() const {
    return has(kAppending) || (local.modified == 0 && local.changed == 0);
  }
  // The same key, with a file at neither end.
  [[nodiscard]] IndexEntry forgotten() const { return {name, path}; }
  bool operator==(const IndexEntry&) const = default;

  // In their stored order.
  static void numbers(auto& self, auto each) {
    for (auto* stamp : {&self.local, &self.remote}) {
      each(stamp->size);
      each(stamp->modified);
      each(stamp->changed);
      each(stamp->identity);
      each(stamp->mode);
    }
    each(self.sum);
    each(self.flags);
    each(self.common_size);
    each(self.common_sum);
    each(self.next_size);
    each(self.next_modified);
    each(self.next_sum);
    each(self.round);
    each(self.first_round);
    each(self.deleted);
    each(self.rights);
  }
};

}  // namespace stagehand
