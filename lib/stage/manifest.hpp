// What was put in scratch, and what has been delivered: a set of facts that only grows.
//
// The file is a 16-byte header and then a 128-bit hash of each fact. A million files take little
// memory, and a record that a crash cut short costs only a second look at one file.
#pragma once

#include <array>
#include <mutex>
#include <set>
#include <vector>

#include "sys/dir.hpp"

namespace stagehand {

using Fact = std::array<uint8_t, 16>;

// `name` is relative to scratch, and `path` is an absolute one elsewhere.
namespace fact {
// We put this version of the file in scratch.
Fact staged(std::string_view name, const FileInfo& in_scratch);
Fact staged_directory(std::string_view name);
// It was made only because the origin has a directory of that name.
Fact stands_in(std::string_view name);
// An earlier run of the job made it.
Fact resumed(std::string_view name);
// It was staged only because the script names it.
Fact unasked(std::string_view name);
// The job has seen this version of a file at its source.
Fact read(std::string_view path, const FileInfo& there);
// Another node of the job had this version too, and may deliver it. Only format 2 has these.
Fact shared(std::string_view name, const FileInfo& either);
// This version in scratch has reached that destination.
Fact delivered(std::string_view name, const FileInfo& in_scratch, std::string_view path);
Fact delivered_directory(std::string_view name, std::string_view path);
// This version at the destination came from that file of ours.
Fact wrote(std::string_view name, std::string_view path, const FileInfo& there);
// This version at the destination is from before the job. Saving it changes the ctime that showed
// so.
Fact older(std::string_view path, const FileInfo& there);
// A cache entry was made from this version of its source.
Fact cached(std::string_view name, const FileInfo& source);
// A directory had this mode when it was staged or delivered. With no mode: one is entered.
Fact directory_mode(std::string_view name, std::optional<mode_t> mode);
// It took the place of a file that the job never saw.
Fact unseen(std::string_view name);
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
// It goes with the checkpoints, in this run or an earlier one.
Fact companion(std::string_view name);
// This version went with a save, and is to be confirmed at the end.
Fact saved(std::string_view name, const FileInfo& in_scratch, std::string_view path);
// The job has been seen to change the middle of this growing file.
Fact rewritten(std::string_view name);
// A save has sent something that the job may yet remove.
Fact provisional();
// A task failed, though nobody had told it to end.
Fact failed();
}  // namespace fact

// Safe for threads. Between processes, the workspace's lock guards it.
class Manifest {
 public:
  explicit Manifest(const Dir& directory) : directory_(directory) {}

  // Reads what is stored. Facts that are added later do not show until the next load.
  Result<> load();
  [[nodiscard]] bool knows(const Fact& fact) const;
  void add(const Fact& fact);
  // All the facts of another manifest, given as its file's contents.
  void add_all(std::string_view stored);
  void add_directory_mode(std::string_view name, mode_t mode);
  Result<> flush();

  // Of the file, in bytes.
  [[nodiscard]] Result<uint64_t> length() const;
  // Fails if it has lost any of what it held at that length.
  [[nodiscard]] Result<> check_length(uint64_t least) const;

 private:
  Result<> write_pending();

  const Dir& directory_;
  std::vector<Fact> stored_;  // sorted
  std::mutex mutex_;
  std::string pending_;
};

}  // namespace stagehand
