// A stored set of facts that only grows: what a cache entry was made from, and what has been seen
// of a job's writes.
//
// The file is a 16-byte header and then a 128-bit hash of each fact.
#pragma once

#include <array>
#include <mutex>
#include <vector>

#include "sys/dir.hpp"

namespace stagehand {

using Fact = std::array<uint8_t, 16>;

// FNV-1a of a letter for the kind of fact, and of its parts. It is part of the stored format.
class FactHash {
 public:
  explicit FactHash(char kind) { byte(kind); }
  FactHash& number(uint64_t value);
  FactHash& name(std::string_view value);
  FactHash& size_and_time(const FileInfo& info) { return number(info.size).number(info.modified); }
  FactHash& stamp(const FileInfo& info) {
    return size_and_time(info).number(info.changed).number(info.inode);
  }
  [[nodiscard]] Fact fact() const;

 private:
  using Wide = __uint128_t;
  void byte(uint8_t value) { state_ = (state_ ^ value) * (Wide{1} << 88U | 0x13bU); }
  Wide state_ = Wide{0x6c62272e07bb0142} << 64U | 0x62b821756295c58dU;
};

namespace fact {

// A cache entry has this version of a file.
Fact staged(std::string_view name, const FileInfo& copy);
// The same for a copy that jobs cannot write to. It outlasts the making and removing of other names
// for the file.
Fact mounted(std::string_view name, const FileInfo& copy);
Fact staged_directory(std::string_view name);
// A cache entry was made from this version of its source.
Fact cached(std::string_view name, const FileInfo& source);
Fact cached_directory(std::string_view name, const FileInfo& source);

// The supervisor killed a process that was writing this file.
Fact cut_off(std::string_view name, const FileInfo& in_scratch);
// This version of a checkpoint was seen to be finished.
Fact whole(std::string_view name, const FileInfo& in_scratch);
// The same, beyond doubt. It holds for the checkpoint's copy too.
Fact sound(std::string_view name, const FileInfo& either);
// This version of a checkpoint came to its name by a rename.
Fact renamed(std::string_view name, const FileInfo& in_scratch);
// A checkpoint's pattern covers this file, but it stays open and grows beside the real ones.
Fact log(std::string_view name, const FileInfo& in_scratch);
// A task failed, though nobody had told it to end.
Fact failed();

}  // namespace fact

// Safe for threads and processes.
class FactSet {
 public:
  FactSet(const Dir& directory, const char* name) : directory_(directory), name_(name) {}
  // Reads what is stored. Facts that are added later do not show until the next load.
  Result<> load();
  [[nodiscard]] bool knows(const Fact& fact) const;
  void add(const Fact& fact);
  // All the facts of another set, given as its file's contents.
  void add_all(std::string_view stored);
  Result<> flush();

 private:
  Result<> write_pending();

  const Dir& directory_;
  const char* name_;
  std::vector<Fact> stored_;  // sorted
  std::mutex mutex_;
  std::string pending_;
};

}  // namespace stagehand
