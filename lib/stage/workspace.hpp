// The user's own record of a run: what was asked, and how far it has come.
// It lies outside scratch, and only the user ever parses it.
#pragma once

#include "plan/plan.hpp"
#include "store/run.hpp"
#include "sys/lock.hpp"

namespace stagehand {

// What the epilog needs and Slurm does not give it. The first task on the node writes it.
struct Context {
  Plan plan;
  std::string job;
  std::string node;
  std::string origin;
  std::string scratch;             // $STAGE_DIR
  std::string scratch_identity{};  // so that a later directory of that name is not taken for it
  int64_t started = 0;
  int64_t restarts = 0;
  mode_t umask = 022;
  bool asked = true;     // by options; under scratch.always alone, a job hears nothing from us
  std::string output{};  // the file that the job's standard error goes to, if there is one
  Strings slurm_files{};
  Environment environment{};  // only what placeholders and object stores need
  std::vector<Spec> at_exit{};

  // ".JOBID.NODE".
  [[nodiscard]] std::string suffix() const { return text(".{}.{}", job, node); }
};

// Each is a file that exists once the run has come that far.
enum class Mark : uint8_t {
  staged,       // the inputs are in, so the command may have run
  refused,      // staging failed; holds the step and the reason
  concluded,    // the closing line has been said
  unmatched,    // --stage-out matched nothing, so the new files are held
  released,     // it is delivered and emptied: a step's own scratch, or one that was recovered
  ended,        // grows by a byte for each task that has ended
  undelivered,  // the user has been told that results are held
  saved,        // holds the time of the last round of checkpoints
};

class Workspace {
 public:
  // The context is left empty.
  static Result<Workspace> open(const std::string& path);
  // With its context. ENOENT means that no task started.
  static Result<Workspace> load(const std::string& path);

  Context context;

  Result<> reload();
  [[nodiscard]] Result<> save() const;
  [[nodiscard]] const Dir& directory() const { return directory_; }
  // Guards staging and delivery.
  [[nodiscard]] Result<Fd> lock(Waiting waiting = Waiting::wait) const;
  [[nodiscard]] std::string store() const;
  [[nodiscard]] std::string run_name() const;
  // For temporary names: the same for all who work on this run, and for no other.
  [[nodiscard]] std::string token() const;
  // Where the scratch is now. It moves when it is held.
  [[nodiscard]] std::string scratch() const;
  // False if it has been removed, as by a reboot or a site's clean-up of $TMPDIR.
  [[nodiscard]] bool has_scratch() const;
  [[nodiscard]] std::string held_path() const;
  // Under a $TMPDIR root the user makes, holds and removes the scratch.
  [[nodiscard]] bool user_owns_scratch() const;

  [[nodiscard]] bool has(Mark mark) const;
  [[nodiscard]] std::string read(Mark mark) const;
  Result<> set(Mark mark, std::string_view contents = "") const;
  void clear(Mark mark) const;
  // Counts the calling task, and gives how many have ended.
  [[nodiscard]] Result<uint64_t> count_ended() const;

 private:
  Dir directory_;
};

// Its inode and time of birth.
std::string identity_of_directory(const std::string& path);

// For root. The user can fake it, and then loses only files of their own.
bool was_released(const Run& run);
// Whether its staging is over, well or badly.
bool has_started_work(const Run& run);

}  // namespace stagehand
