// A local directory and the remote one that it stands for, with all that the actions on them share.
#pragma once

#include <set>

#include "copy/meter.hpp"
#include "copy/options.hpp"
#include "sync/index.hpp"
#include "sync/reconcile.hpp"
#include "sys/clock.hpp"

namespace stagehand {

// How bytes move: within the site's limits, and to whichever kind of store an address names.
struct Transport {
  std::function<CopyReport(Listing, CopyOptions)> send;
  std::function<CopyReport(Listing, CopyOptions)> fetch;
  std::function<CopyReport(const Listing&, const std::function<CopyReport(Meter&)>&)> metered;
  std::function<int(const Strings& remote_paths)> threads;
  std::function<bool(std::string_view address)> is_mounted;
};

// What the actions on a pair have done.
struct SyncReport {
  Totals sent;
  uint64_t removed = 0;
  Problems problems;
  Strings notes;
  uint64_t note_count = 0;    // with those that are not kept
  bool has_deferred = false;  // something has to wait for a later pass
  bool is_overtaken = false;  // because the job changed it meanwhile
};

class Pair {
 public:
  // The run that the pair belongs to.
  struct Owner {
    std::string job;
    std::string suffix;     // of a file that lands beside another
    std::string token;      // for temporary names
    std::string directory;  // on the local file system, for records and files on their way in
    int64_t started = 0;
    mode_t umask = 022;
    Strings logs{};  // files that Slurm writes, which nothing replaces
    bool is_running = false;
    std::function<bool()> disk_was_full{};
  };

  Pair(std::string local, std::string remote, Index& index, Rule rule, Owner owner,
       Transport transport)
      : local(std::move(local)),
        remote(std::move(remote)),
        index(index),
        rule(rule),
        owner(std::move(owner)),
        transport(std::move(transport)) {}

  const std::string local;
  const std::string remote;
  Index& index;
  const Rule rule;
  const Owner owner;
  const Transport transport;

  // A file that goes outside the pair's own names is a plain result.
  [[nodiscard]] Rule rule_for(const IndexEntry& entry) const;
  // The same just before a remote file is given up, by when the disk may have filled.
  [[nodiscard]] Rule rule_now(const IndexEntry& entry) const;
  // Fails if an exclusive pair's remote directory has lost its path, as by a rename.
  [[nodiscard]] Result<> check_remote() const;
  // For the remote directory, or for the destinations of a listing.
  [[nodiscard]] int threads(const Listing& listing = {}) const;

  // Empty for the local directory itself, and for a path outside it.
  [[nodiscard]] std::string_view name_of(std::string_view local_path) const;
  [[nodiscard]] std::string local_path(std::string_view name) const;
  // The entry of a local file for one destination.
  [[nodiscard]] IndexEntry entry_for(std::string_view name, const std::string& destination) const;
  [[nodiscard]] IndexEntry entry_for(const Folder& folder, const Entry& file) const;
  [[nodiscard]] std::string destination_of(const IndexEntry& entry) const;
  // Where the entry's remote file is.
  [[nodiscard]] std::string remote_path(const IndexEntry& entry) const;
  void set_remote_path(IndexEntry& entry, const std::string& path) const;

  // For the report. Safe for threads.
  void note(std::string message);
  void count(const CopyReport& done);
  void count_problem(const Error& error);
  void count_removal();
  void defer_if(bool waits, bool is_overtaken = false);
  // A conflict is stored, so that the job fails though a save or the mirror met it.
  void note_conflict(const IndexEntry& entry);

  // The remote paths of the stored conflicts.
  [[nodiscard]] Result<Strings> conflicts() const;
  // The next report starts empty.
  SyncReport take_report();
  [[nodiscard]] const SyncReport& report() const { return report_; }
  [[nodiscard]] bool has_sent_all() const {
    return report_.problems.count == 0 && !report_.has_deferred;
  }

 private:
  std::mutex mutex_;
  SyncReport report_;
};

// IndexEntry::path where there is no remote file. No file is in these places, so no entry of one
// has such a key.
inline constexpr const char* kNoSource = "//";
inline constexpr const char* kConflictPath = "/";
// With a name: a move to it has begun. With none: a pass has (kBegun), or a save has sent something
// that the job may yet remove (kDisposable).
inline constexpr const char* kIntentPath = "///";

// IndexEntry::path for a file of that name at that absolute path.
std::string path_in_index(std::string_view remote, std::string_view name, std::string_view path);
std::string remote_path_of(std::string_view remote, const IndexEntry& entry);

// Python writes these when it can, and never minds when it cannot.
bool is_bytecode(std::string_view name);

}  // namespace stagehand
