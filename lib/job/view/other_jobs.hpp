// Whether other jobs work in a directory, so that a private copy of it would give wrong results.
//
// Slurm knows where each job starts, but not what it has copied, or which directory its --stage
// names. So such a job leaves a claim, a file at the top of the real directory, until it has ended.
#pragma once

#include "slurm/slurm_command.hpp"
#include "stage/transfer.hpp"

namespace stagehand {

// The user's jobs, as Slurm listed them at one moment.
class OtherJobs {
 public:
  // Makes the run's claim before it looks, so that of two jobs at least one sees the other.
  // Fails if the job is not alone in its origin, or if that cannot be told.
  static Result<OtherJobs> claim_origin(const Job& job, const Environment& environment);

  // Fails if one of these claims is another live job's. Removes those that are left over, and waits
  // for those of jobs that are ending.
  [[nodiscard]] Result<> check_claims(const Strings& paths) const;

 private:
  OtherJobs(const Job& job, const Environment& environment);
  [[nodiscard]] Result<> check_queue() const;

  const Job* job_;
  std::optional<std::string> cluster_;  // set in a job of Slurm's
  std::vector<QueueRow> jobs_;
  Strings early_claims_;  // which were there before Slurm was asked
};

// For a job that works in the real directory: waits for the jobs that are returning a copy of it.
Result<> await_ending_copies(const Job& job, const Environment& environment);

void announce_wait(const std::string& predecessor, const Config& config);
// The real directory is out of date too, so a job with this error must not run unstaged either.
inline constexpr int kStillReturning = EINPROGRESS;
Failure give_up_on(const std::string& predecessor, const Config& config);

Result<> write_claim(const Workspace& workspace, const Environment& environment);
bool may_have_claim(const Context& context);
void withdraw_claim(const Workspace& workspace);

}  // namespace stagehand
