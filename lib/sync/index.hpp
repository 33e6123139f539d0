// The entries of one pair of directories, stored as a journal in which the last word on a key wins.
#pragma once

#include <deque>
#include <mutex>

#include "sync/entry.hpp"
#include "sys/replace_file.hpp"

namespace stagehand {

// `put`, `flush` and the lookups are safe for threads. `load` and `compact` are not.
class Index {
 public:
  using Visit = std::function<void(const IndexEntry&)>;

  // With no path, it is only in memory.
  explicit Index(std::string path) : path_(std::move(path)) {}
  // Makes an empty journal, in place of any other.
  Result<> create();
  // Makes visible all that has been put so far, by any process. A journal that is missing, cut
  // short or damaged is an error. What this process could not store stays visible to it.
  Result<> load();

  // Only whether the journal is there, and as long as its header says.
  [[nodiscard]] Result<> check() const;

  // An entry with no stamps, if there is none.
  [[nodiscard]] IndexEntry find(std::string_view name, std::string_view path = "") const;
  [[nodiscard]] bool has(std::string_view name) const;
  [[nodiscard]] std::vector<IndexEntry> entries_of(std::string_view name) const;
  // The entries of a name and of all below it, each directory before what is in it.
  void for_each(std::string_view top, const Visit& visit) const;

  void put(const IndexEntry& entry) { put(std::span(&entry, 1)); }
  // A crash stores all of these or none.
  void put(std::span<const IndexEntry> entries);
  Result<> flush(Durability durability = Durability::cached);
  // Drops the outdated records, if those are a third of the journal, and then the forgotten entries
  // if asked to.
  Result<> compact(bool drops_forgotten);

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  using Records = std::vector<const char*>;
  [[nodiscard]] Records::const_iterator first_from(std::string_view name) const;
  Result<> write_pending();
  size_t add_records(std::string bytes);

  std::string path_;
  std::deque<std::string> chunks_;  // of the journal
  Records records_;                 // the latest of each key, sorted
  size_t record_count_ = 0;         // with the outdated ones
  uint64_t loaded_ = 0;             // bytes of the file
  uint64_t identity_ = 0;           // of that file
  std::mutex mutex_;
  std::string pending_;
  size_t next_write_ = 0;  // the length of pending_ at which it is next written
};

}  // namespace stagehand
