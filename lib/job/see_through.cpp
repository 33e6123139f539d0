#include "job/see_through.hpp"

#include "job/checkpoint_saver.hpp"
#include "job/checkpoint_watch.hpp"
#include "job/own_scratch.hpp"
#include "stage/checkpoint/resume.hpp"

namespace stagehand {

Outcome see_through(const Job& job, Supervisor& supervisor, const Duties& duties) {
  std::optional<CheckpointWatch> watch;
  std::optional<CheckpointSaver> saver;
  if (auto checkpoints = Checkpoints::of(job.workspace);
      checkpoints && !job.context().plan.checkpoints.empty()) {
    watch.emplace(job.workspace, std::move(*checkpoints), supervisor);
    if (duties.saves_checkpoints) {
      watch->start();
      saver.emplace(job, supervisor);
    }
  }
  duties.start();
  Outcome outcome{supervisor.wait_for_task(), std::nullopt};
  const auto settle = [&] {
    if (watch) watch->settle(outcome.status);
    saver.reset();
  };
  if (!duties.concludes()) {
    settle();
    return outcome;
  }
  supervisor.end_descendants(settle);
  outcome.conclusion = conclude(job);
  // A job's private /tmp is gone before the epilog runs.
  if (outcome.conclusion->hold && job.workspace.user_owns_scratch())
    best_effort(hold_own_scratch(job));
  // The epilog knows for sure whether the job is requeued, but "sbatch --wait" does not wait for
  // it.
  if (outcome.status == 0 && supervisor.ending().began == 0) remove_resume_list(job.context());
  return outcome;
}

}  // namespace stagehand
