#include "job/see_through.hpp"

#include "job/chain.hpp"
#include "job/checkpoint_saver.hpp"
#include "job/checkpoint_watch.hpp"
#include "job/own_scratch.hpp"
#include "job/stumps.hpp"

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
  Outcome outcome{supervisor.wait_for_task()};
  const auto settle = [&] {
    if (watch) watch->settle(outcome.status);
    saver.reset();
  };
  if (!duties.concludes()) {
    settle();
    return outcome;
  }
  announce_return(job.workspace);
  Stumps stumps(job.workspace);
  supervisor.end_descendants([&] {
    settle();
    if (supervisor.has_children()) stumps.find();
  });
  stumps.enter();
  const Conclusion conclusion = conclude(job);
  outcome.undelivered = conclusion.failed;
  end_return(job.workspace);
  // A job's private /tmp is gone before the epilog runs.
  if (conclusion.fate == Fate::hold) best_effort(shelter_own_scratch(job));
  settle_resume_list(job.workspace, duties.sequel(outcome, supervisor.ending().began != 0));
  if (conclusion.fate == Fate::discard && duties.releases) best_effort(release(job.workspace));
  return outcome;
}

}  // namespace stagehand
