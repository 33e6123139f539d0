#include "job/will_requeue.hpp"

#include <sys/wait.h>

#include <algorithm>

#include "slurm/sent_away.hpp"
#include "slurm/slurm_command.hpp"
#include "slurm/slurm_files.hpp"

namespace stagehand {
namespace {

// Slurm requeues for an exit code only after the epilog.
bool asks_for_requeue(const Environment& environment, const Outcome& outcome) {
  const int code =
      outcome.status == 0 && outcome.undelivered ? kUndelivered : WEXITSTATUS(outcome.status);
  if (!WIFEXITED(outcome.status) || code == 0) return false;
  const SlurmSettings settings = read_slurm_conf(slurm_conf_path(environment));
  return std::ranges::any_of(
      split(settings.get("RequeueExit") + "," + settings.get("RequeueExitHold"), ",[]\""),
      [&](const std::string& range) {
        const Strings ends = split(range, "-");
        return !ends.empty() && to_integer(ends.front()).value_or(256) <= code &&
               code <= to_integer(ends.back()).value_or(0);
      });
}

// "stagehand run" has no epilog to find out later, so it asks Slurm.
WillRequeue command_will_requeue(const Environment& environment, const Outcome& outcome,
                                 bool was_told_to_end) {
  const std::string job = environment.get("SLURM_JOB_ID");
  if (!to_integer(job)) return WillRequeue::no;
  if (asks_for_requeue(environment, outcome)) return WillRequeue::yes;
  if (!was_told_to_end) return WillRequeue::no;
  const auto rows = ask_queue({"JobID", "RestartCnt"}, {"--states=all", "--jobs=" + job});
  const int64_t restarts = restarts_of(environment);
  const auto has_ended = [&](const QueueRow& row) {
    return row.at("JobID") == job && to_integer(row.at("RestartCnt")) == restarts;
  };
  return rows && std::ranges::any_of(*rows, has_ended) ? WillRequeue::no : WillRequeue::yes;
}

}  // namespace

WillRequeue will_requeue(const TaskRequest& request, const Role& role, const Outcome& outcome,
                         bool was_told_to_end) {
  if (role.span == Role::Span::command)
    return command_will_requeue(request.environment, outcome, was_told_to_end);
  // The epilog knows of any other requeue, but "sbatch --wait" does not wait for the epilog.
  if (request.is_batch && asks_for_requeue(request.environment, outcome)) return WillRequeue::yes;
  return outcome.status == 0 && !was_told_to_end ? WillRequeue::no : WillRequeue::unknown;
}

}  // namespace stagehand
