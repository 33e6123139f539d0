// Sending the local files that have changed, and entering each that arrives.
#pragma once

#include "sync/directories.hpp"
#include "sync/place.hpp"
#include "sync/update.hpp"

namespace stagehand {

// What only the caller knows. The functions are called from many threads.
struct Pushing {
  Updating updating{};
  bool updates = true;    // otherwise every file goes whole
  CopyOptions options{};  // with the rights of the copies, and the targets of links
  // A checkpoint goes whole, and only if it does not change meanwhile.
  std::function<bool(std::string_view name, const FileInfo&)> is_checkpoint{};
  std::function<Placing(const Folder&, std::string_view name, const FileInfo&)> placing{};
  // Sets the caller's flags in the entry of a file or directory that is about to arrive.
  std::function<void(IndexEntry&, const Folder&)> mark{};
  std::function<void(const std::string& path)> on_arrival{};
};

class Push {
 public:
  using Commit = std::function<bool(const Problems&)>;

  Push(Pair& pair, RemoteDirectories& directories, Pushing how);
  void send(Listing listing);
  // The files appear together, if `commit` agrees; see CopyOptions. `commit` may send other files.
  void send_together(Listing listing, Commit commit);
  // Sends the bytecode, whose failures do not count, and gives the directories their modes.
  void finish();
  MarkerOrder& order() { return order_; }
  Placer& placer() { return placer_; }

 private:
  bool prepare(Listing& listing);
  [[nodiscard]] std::set<uint64_t> newly_linked(const Listing& listing) const;
  Listing update(Listing listing);
  void copy(Listing listing, Commit commit = {});
  void count(const CopyReport& report);
  void check_arrivals();
  Result<std::string> place(const Arrival& arrival);
  void enter_file(const Copied& copied, bool is_backdated);
  void enter_directory(const Folder* folder, const std::string& path, bool is_new);
  void mark(IndexEntry& entry, const Folder& folder) const;
  bool was_moved_remotely(const IndexEntry& base);

  Pair& pair_;
  RemoteDirectories& directories_;
  Pushing how_;
  int64_t round_ = wall_clock();
  bool is_in_memory_;  // where a write through mmap may change no time
  Listing bytecode_;
  bool is_lenient_ = false;
  MarkerOrder order_;
  Placer placer_{pair_};
  std::mutex mutex_;                                         // for all that follows
  std::set<std::string> open_;                               // destinations
  std::optional<std::map<uint64_t, int64_t>> remote_times_;  // by identity
};

}  // namespace stagehand
