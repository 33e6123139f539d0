#include "job/supervise.hpp"

#include "job/chain.hpp"
#include "job/checkpoint_saver.hpp"
#include "job/checkpoint_watch.hpp"
#include "job/held_notes.hpp"
#include "job/interrupted_writes.hpp"
#include "job/own_scratch.hpp"
#include "job/receipt.hpp"
#include "job/view/control.hpp"
#include "job/view/in_step.hpp"
#include "job/view/mirror.hpp"
#include "stage/room.hpp"
#include "store/reservation.hpp"
#include "sys/messages.hpp"

namespace stagehand {

Outcome supervise(const Job& job, Supervisor& supervisor, const Duties& duties) {
  const Layout& layout = job.context().layout;
  std::optional<ControlSocket> control;
  if (duties.is_outermost && layout.has_view()) control.emplace(job.workspace);
  std::optional<Mirror> mirror;
  std::optional<CheckpointWatch> watch;
  std::optional<CheckpointSaver> saver;
  if (auto checkpoints = Checkpoints::of(job.workspace);
      checkpoints && !job.context().plan.checkpoints.empty()) {
    watch.emplace(job.workspace, std::move(*checkpoints), supervisor);
    if (duties.saves_checkpoints) watch->start();
  }
  if (duties.saves_checkpoints && (watch || layout.is_in_place())) saver.emplace(job, supervisor);
  if (duties.saves_checkpoints && duties.is_outermost && layout.is_in_place()) mirror.emplace(job);
  std::optional<UsageMeter> meter;
  if (duties.metered != nullptr) meter.emplace(job, supervisor, *duties.metered);
  std::jthread reservation = !meter && duties.is_outermost && duties.saves_checkpoints
                                 ? keep_reservation(job.workspace)
                                 : std::jthread();
  duties.start();
  Outcome outcome{supervisor.wait_for_task()};
  reservation = {};
  control.reset();
  mirror.reset();
  const auto settle = [&] {
    if (watch) watch->settle(outcome.status);
    saver.reset();
  };
  // The tasks of a step end one by one, and the one that measures may not be the last.
  const std::string receipt = meter ? receipt_for(meter->finish(outcome.status)) : "";
  if (!duties.concludes()) {
    if (meter) say(receipt.substr(0, receipt.find(';')));
    settle();
    if (const auto saved = duties.is_visiting ? save_copy(job) : Result<>{}; !saved)
      warn("the step's files return only when the job ends: " + saved.error().message);
    return outcome;
  }
  announce_return(job.workspace);
  InterruptedWrites interrupted(job.workspace);
  supervisor.end_descendants([&] {
    settle();
    if (supervisor.has_children()) interrupted.find();
  });
  interrupted.enter();
  // If Slurm is ending the job, each node's epilog does its own part, and this one's time is short.
  const bool was_told_to_end = supervisor.ending().began != 0;
  const bool waits_for_others =
      duties.leader != nullptr && (!was_told_to_end || exited_by_choice(outcome.status));
  const auto others = waits_for_others
                          ? duties.leader->conclude_others(job.workspace, was_told_to_end)
                          : Result<>{};
  if (!others) complain(others.error().message);
  const Conclusion conclusion = conclude(job);
  outcome.undelivered = conclusion.failed || !others;
  if (meter) say(receipt);
  best_effort(write_reservation(job.workspace.run(), {}));
  if (conclusion.fate == Fate::discard && has_running_note(job.workspace))
    remove_held_note(job.workspace);
  end_return(job.workspace);
  // A job's private /tmp is gone before the epilog runs.
  if (conclusion.fate == Fate::hold) best_effort(move_scratch_to_store(job));
  settle_resume_list(job.workspace, duties.will_requeue(outcome, was_told_to_end));
  if (conclusion.fate == Fate::discard && duties.releases) best_effort(release(job.workspace));
  return outcome;
}

}  // namespace stagehand
