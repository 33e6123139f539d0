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
  [[nodiscard]] std::string scratch() const;
  [[nodiscard]] std::string held_path() const;
  // False if it is known to be gone, as by a reboot or a site's clean-up of $TMPDIR.
  [[nodiscard]] Result<bool> has_scratch() const;

 private:
  Dir directory_;
};

// Its inode and time of birth. Nothing, if the caller has no directory there.
Result<std::optional<std::string>> identity_of_directory(const std::string& path);

}  // namespace stagehand
