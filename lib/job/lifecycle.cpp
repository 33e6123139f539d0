#include "job/lifecycle.hpp"

#include <unistd.h>

#include <algorithm>

#include "job/messages.hpp"
#include "job/own_scratch.hpp"
#include "job/rescue.hpp"
#include "job/view/other_jobs.hpp"
#include "stage/full_disk.hpp"
#include "stage/records.hpp"
#include "stage/room.hpp"
#include "sys/messages.hpp"
#include "sys/path.hpp"
#include "sys/remove_tree.hpp"
#include "sys/replace_file.hpp"

namespace stagehand {
namespace {

// If this fails the phase stays behind, and the next look only does more.
void enter(const Workspace& workspace, RunState state, Fate fate) {
  state.phase = fate == Fate::discard ? Phase::returned : Phase::held;
  state.handed_over = fate == Fate::discard;
  best_effort(write_run_state(workspace.directory(), state));
}

Conclusion without_record(const Job& job, const Error& damage) {
  if (!Run::load(job.workspace.run()).value_or(Run{}).is_held()) {
    report_problem(job.context(), damage.message);
    announce_hold(job, "so that nothing is lost, the job's files are",
                  job.workspace.held_results());
  }
  withdraw_claim(job.workspace);
  return {.fate = decide(std::nullopt, {}), .failed = true};
}

// The scratch's disk may only be unmounted, so the run's record stays.
Conclusion without_scratch(const Job& job, const RunState& state) {
  const Context& context = job.context();
  if (state.phase == Phase::returned) return {Fate::discard};
  if (state.phase == Phase::running) {
    report_problem(context, text("{} was removed before its results could be returned",
                                 context.layout.scratch));
  }
  enter(job.workspace, state, Fate::hold);
  return {.fate = Fate::hold, .failed = true, .scratch_is_missing = true};
}

// gc comes by again and again. It looks at what arrived before only when scratch is about to go.
Delivery deliver_again(const Job& job, DeliveryRule rule) {
  const Verify verify = std::exchange(rule.verify, Verify::sent);
  Delivery rest = deliver(job, rule);
  if (!rest.is_whole() || verify != Verify::destination) return rest;
  rule.verify = verify;
  Delivery all = deliver(job, rule);
  all.returned += rest.returned;
  all.removed += rest.removed;
  all.seconds += rest.seconds;
  for (const auto& place : rest.places) add_once(all.places, place);
  all.notes.insert(all.notes.begin(), rest.notes.begin(), rest.notes.end());
  return all;
}

// The job may have moved or archived a link to one of them, so they are not deleted.
void tell_of_format_2_files(const Context& context) {
  if (!context.nodes || context.is_peer() || !is_directory(context.format_2_files())) return;
  say(
      text("the job's nodes exchanged large files through {}; delete that directory unless the "
           "job has moved or archived links to them",
           context.format_2_files()));
}

Conclusion return_results(const Job& job, const RunState& state) {
  const Context& context = job.context();
  const bool is_first = state.phase == Phase::running;
  const bool was_held = state.phase == Phase::held;
  const Verify verify = state.handed_over ? Verify::index : Verify::destination;
  const DeliveryRule rule =
      final_rule(context, verify,
                 is_first && !context.plan.results.empty() ? Unlisted::count : Unlisted::guard);
  if (!rule.empty() && !job.workspace.has_scratch().value_or(true))
    return without_scratch(job, state);

  if (is_first) disk_is_full(job.workspace);
  const Delivery delivery = was_held ? deliver_again(job, rule) : deliver(job, rule);
  report_delivery(context, delivery, is_first);
  const bool refused = delivery.problems.count > 0;
  for (const auto& error : was_held ? std::vector<Error>{} : delivery.problems.first)
    report_problem(context, error.message);
  const std::string why = count_of(delivery.problems.count, "result") + " could not be delivered";
  const Fate fate = decide(
      state.phase, refused ? rescue(job, was_held ? Verify::destination : verify, why) : delivery);
  enter(job.workspace, state, fate);
  if (fate == Fate::discard && !state.handed_over) tell_of_format_2_files(context);
  const Hold hold = refused ? Hold::undelivered : Hold::unlisted;
  if (fate == Fate::hold && !was_held) {
    announce_hold(
        job, refused ? why + "; the job's files are" : "so that nothing is lost, the new files are",
        job.workspace.held_results(), hold);
  } else if (fate == Fate::discard && was_held && !refused) {
    say("all results have now been delivered");
  }
  return {.fate = fate,
          .failed = refused || !delivery.missing.empty() || !delivery.conflicts.empty() ||
                    !delivery.refusals.empty() || delivery.disk_was_full,
          .hold = hold};
}

}  // namespace

// Scratch outlives its results' journey: only a delivery that is known to be whole lets it go.
Fate decide(std::optional<Phase> phase, const Delivery& delivery) {
  if (!phase) return Fate::hold;
  if (!may_have_results(*phase)) return Fate::discard;
  return delivery.is_whole() ? Fate::discard : Fate::hold;
}

Result<RunState> recall(Workspace& workspace) {
  RunState state = TRY(read_run_state(workspace.run()));
  if (!may_have_results(state.phase)) return state;
  TRY(workspace.load());
  if (workspace.context.format && !final_rule(workspace.context).empty())
    TRY(Index(index_path(workspace)).check());
  return state;
}

Result<> recall_layout(Workspace& workspace) {
  workspace.context.layout =
      TRY(decode_record<Layout>(TRY(read_run_state(workspace.run())).layout, "the layout"));
  return {};
}

bool is_disk_fault(const Error& failure) {
  return std::ranges::count(std::array{ENOSPC, EDQUOT, EROFS, EIO, kRoomIsReserved}, failure.code) >
         0;
}

Result<> stage_once(Workspace& workspace, const std::string& step,
                    const std::function<Result<>()>& stage) {
  // Later steps need not wait for a checkpoint or a "put" that holds the lock.
  if (has_started(read_run_state(workspace.run()).value_or(RunState{}).phase)) return {};
  const Fd lock = TRY(workspace.lock());
  const RunState state = TRY(read_run_state(workspace.run()));
  if (has_started(state.phase)) return {};
  // The step's other tasks have to do as the first did.
  const std::string for_disk = step + " for its disk";
  if (state.refused == step) return Failure(Error{"", kAlreadySaid});
  if (state.refused == for_disk) return Failure(Error{"", EIO});
  const Dir& work = workspace.directory();
  TRY(write_run_state(work, {Phase::staging}));
  TRY(start_records(workspace));
  if (auto staged = stage(); !staged) {
    best_effort(write_run_state(
        work,
        {.phase = Phase::staging, .refused = is_disk_fault(staged.error()) ? for_disk : step}));
    return staged;
  }
  return write_run_state(
      work, {.phase = Phase::running, .layout = encode_record(workspace.context.layout)});
}

Conclusion conclude(const Job& job) {
  const auto lock = job.workspace.lock();
  const auto state = lock ? recall(job.workspace) : Failure(lock.error());
  if (!state) return without_record(job, state.error());
  const Conclusion conclusion = may_have_results(state->phase)
                                    ? return_results(job, *state)
                                    : Conclusion{decide(state->phase, {})};
  withdraw_claim(job.workspace);
  // A kill may have left part of a claim, or of a list of saved files that was not written again.
  const Context& context = job.context();
  if (may_have_claim(context) ||
      (may_have_results(state->phase) && !context.plan.checkpoints.empty()))
    unlink(join_path(context.origin, temporary_with(job.workspace.token())).c_str());
  return conclusion;
}

Fate conclude_by_rescue(const Job& job) {
  const auto lock = job.workspace.lock();
  const auto state = lock ? recall(job.workspace) : Failure(lock.error());
  if (!state) return decide(std::nullopt, {});
  if (!may_have_results(state->phase)) return decide(state->phase, {});
  const Verify verify = state->phase == Phase::returned ? Verify::index : Verify::none;
  const Fate fate =
      decide(state->phase, rescue(job, verify, "the results could not be delivered in time"));
  if (fate == Fate::discard) enter(job.workspace, *state, fate);
  return fate;
}

Result<> release(const Workspace& workspace) {
  TRY(write_run_state(workspace.directory(), {Phase::released}));
  withdraw_claim(workspace);
  tell_of_format_2_files(workspace.context);
  if (!TRY(workspace.has_scratch())) return {};
  const bool is_own_name = workspace.context.layout.scratch_owner == ScratchOwner::user &&
                           workspace.whole_scratch() != workspace.held_path();
  if (is_own_name) return remove_own_scratch(workspace);
  TRY(Dir::open(workspace.scratch()).and_then(remove_contents));
  return Dir::open(workspace.whole_scratch()).and_then(remove_contents);
}

}  // namespace stagehand
