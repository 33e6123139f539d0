#include "job/supervise.hpp"

#include <unistd.h>

#include "job/chain.hpp"
#include "job/checkpoint_saver.hpp"
#include "job/checkpoint_watch.hpp"
#include "job/held_notes.hpp"
#include "job/interrupted_writes.hpp"
#include "job/lifecycle.hpp"
#include "job/own_scratch.hpp"
#include "job/receipt/meter.hpp"
#include "job/receipt/receipt.hpp"
#include "job/receipt/slow_reads.hpp"
#include "job/view/control.hpp"
#include "job/view/in_step.hpp"
#include "job/view/mirror.hpp"
#include "job/view/mount_watch.hpp"
#include "job/view/use_watch.hpp"
#include "job/will_requeue.hpp"
#include "stage/full_disk.hpp"
#include "stage/room.hpp"
#include "store/reservation.hpp"
#include "sys/messages.hpp"

namespace stagehand {
namespace {

// The file's length counts the tasks that have ended. Growing a hole takes no space.
Result<bool> is_last_task(const TaskRequest& request, const Dir& work) {
  if (request.tasks == 1) return true;
  const Fd file = TRY(lock_file(work, "ended"));
  const auto count = static_cast<int64_t>(TRY(info_of(file.get(), work.path())).size + 1);
  if (ftruncate(file.get(), count) != 0) return cannot("write", work.path());
  return count == request.tasks;
}

}  // namespace

Outcome supervise(const TaskRequest& request, const Config& config, const Role& role,
                  TaskStart& start, Supervisor& supervisor,
                  const std::function<void()>& let_start) {
  const Job job{*start.workspace, config};
  const Layout& layout = job.context().layout;
  std::optional<ControlSocket> control;
  if (role.is_outermost() && layout.has_view()) control.emplace(job.workspace);
  std::optional<UseWatch> use;
  if (role.is_outermost() && role.is_first) use.emplace(job.workspace, start.overlays);
  std::optional<Mirror> mirror;
  std::optional<CheckpointWatch> watch;
  std::optional<CheckpointSaver> saver;
  if (auto checkpoints = Checkpoints::of(job.workspace);
      checkpoints && !job.context().plan.checkpoints.empty()) {
    watch.emplace(job.workspace, std::move(*checkpoints), supervisor);
    if (role.is_first) watch->start();
  }
  if (role.is_first && (watch || layout.is_in_place())) saver.emplace(job, supervisor);
  if (role.is_first && role.is_outermost() && layout.is_in_place()) mirror.emplace(job);
  std::optional<UsageMeter> meter;
  const bool speaks_for_run = role.owns() && role.is_first && !job.context().is_peer();
  const bool is_whole_job = speaks_for_run && role.span == Role::Span::job;
  if (is_whole_job || (speaks_for_run && request.checks_gpu))
    meter.emplace(job, request, start.reply.variables.get(variable::kGpuSaid));
  std::jthread note = is_whole_job
                          ? std::jthread([&] { best_effort(write_running_note(job.workspace)); })
                          : std::jthread();
  std::jthread reservation = !meter && role.is_outermost() && role.is_first
                                 ? keep_reservation(job.workspace)
                                 : std::jthread();
  std::jthread disk_watch = role.is_first && final_rule(job.context()).returns_anything()
                                ? watch_disk(job.workspace)
                                : std::jthread();
  let_start();
  std::optional<MountWatch> mounts;
  if (!start.reply.mounts.empty()) mounts.emplace(job, start.reply.mounts, std::move(start.socket));
  Outcome outcome{supervisor.wait_for_task(watch ? Supervisor::Doubt::any_end
                                                 : Supervisor::Doubt::death_by_signal)};
  outcome.undelivered = mounts && mounts->finish();
  mounts.reset();
  reservation = {};
  disk_watch = {};
  control.reset();
  mirror.reset();
  const auto settle = [&] {
    if (watch) watch->settle(outcome.status);
    saver.reset();
  };
  Usage usage = meter ? meter->finish(outcome.status) : Usage{};
  usage.ran_to_end = usage.succeeded && supervisor.ending().began == 0 && request.tasks == 1;
  note = {};
  const auto give_receipt = [&] {
    if (!is_whole_job) return;
    usage.slow_reads = find_slow_reads(job, request, meter->reads(), usage.time);
    issue_receipt(job, request, usage);
  };
  if (!role.owns() || !is_last_task(request, job.workspace.directory()).value_or(false)) {
    // The tasks of a step end one by one, and the one that measures may not be the last.
    usage.is_whole = usage.memory_is_sure = false;
    give_receipt();
    settle();
    // Such a step's caller goes on in the real directory.
    const bool is_visiting = !role.owns() && role.is_outermost() && layout.is_in_place();
    if (const auto saved = is_visiting ? save_copy(job) : Result<>{}; !saved)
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
      request.is_script && start.leader && (!was_told_to_end || exited_by_choice(outcome.status));
  const auto others = waits_for_others ? start.leader->conclude_others(job.workspace) : Result<>{};
  if (!others) complain(others.error().message);
  const Conclusion conclusion = conclude(job);
  outcome.undelivered = outcome.undelivered || conclusion.failed || !others;
  give_receipt();
  best_effort(write_reservation(job.workspace.run(), {}));
  if (conclusion.fate == Fate::discard && has_running_note(job.workspace))
    remove_held_note(job.workspace);
  end_return(job.workspace);
  // A job's private /tmp is gone before the epilog runs.
  if (conclusion.fate == Fate::hold) best_effort(move_scratch_to_store(job));
  settle_resume_list(job.workspace, will_requeue(request, role, outcome, was_told_to_end));
  // The next step or command finds the scratch's name and space free.
  if (conclusion.fate == Fate::discard && role.span != Role::Span::job)
    best_effort(release(job.workspace));
  return outcome;
}

}  // namespace stagehand
