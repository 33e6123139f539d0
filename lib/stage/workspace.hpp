// The user's own record of a run, work/. It lies outside scratch.
#pragma once

#include "stage/context.hpp"
#include "store/phase.hpp"
#include "sys/lock.hpp"

namespace stagehand {

class Workspace {
 public:
  // `run` is the run's directory. The context has only the job and the node until it is loaded.
  static Result<Workspace> open(const std::string& run);

  // For another thread.
  [[nodiscard]] Workspace clone() const;

  Context context;

  Result<> load();
  [[nodiscard]] Result<> save() const { return write_context(directory_, context); }
  // Guards staging, delivery and each change of phase.
  [[nodiscard]] Result<Fd> lock(Waiting waiting = Waiting::wait) const;

  [[nodiscard]] const Dir& directory() const { return directory_; }
  [[nodiscard]] std::string run() const;
  [[nodiscard]] std::string store() const;
  [[nodiscard]] std::string run_name() const;
  // For temporary names: the same for all who work on this run, and for no other.
  [[nodiscard]] std::string token() const;

  // Where the scratch is now. It moves when it is held.
  [[nodiscard]] std::string whole_scratch() const;
  [[nodiscard]] std::string held_path() const;
  // Where the job's results are now: scratch itself, or the copy of the origin.
  [[nodiscard]] std::string scratch() const { return results_in(whole_scratch()); }
  [[nodiscard]] std::string held_results() const { return results_in(held_path()); }
  // What the job calls that.
  [[nodiscard]] const std::string& known_as() const {
    return context.layout.is_in_place() ? context.origin : context.layout.scratch;
  }
  // Has lower, a link to the cached copy of one of the layout's paths, and the overlay's upper.
  [[nodiscard]] std::string overlay_path(size_t cached) const;
  // False if it is known to be gone, as by a reboot or a site's clean-up of $TMPDIR.
  [[nodiscard]] Result<bool> has_scratch() const;

 private:
  [[nodiscard]] std::string results_in(const std::string& whole) const;

  Dir directory_;
};

// A directory's inode and time of birth. Nothing, if the caller has no directory there.
Result<std::optional<std::string>> identity_of_directory(const std::string& path);

}  // namespace stagehand
