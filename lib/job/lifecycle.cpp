#include "job/lifecycle.hpp"

#include "job/messages.hpp"
#include "job/own_scratch.hpp"
#include "job/rescue.hpp"
#include "job/view/company.hpp"
#include "stage/manifest.hpp"
#include "sys/messages.hpp"
#include "sys/path.hpp"
#include "sys/remove_tree.hpp"

namespace stagehand {
namespace {

// If this fails the phase stays behind, and the next look only does more.
void enter(const Workspace& workspace, Standing standing, Fate fate) {
  standing.phase = fate == Fate::discard ? Phase::returned : Phase::held;
  standing.handed_over = fate == Fate::discard;
  best_effort(write_standing(workspace.directory(), standing));
}

Conclusion without_record(const Job& job, const Error& damage) {
  if (!Run::load(job.workspace.run()).value_or(Run{}).is_held()) {
    report_problem(job.context(), damage.message);
    announce_hold(job, "so that nothing is lost, the job's files are",
                  job.workspace.held_results());
  }
  return {.fate = decide(std::nullopt, {}), .failed = true};
}

// Its disk may only be away, so the record stays.
Conclusion without_scratch(const Job& job, const Standing& standing) {
  const Context& context = job.context();
  if (standing.phase == Phase::returned) return {Fate::discard};
  if (standing.phase == Phase::running) {
    report_problem(context, text("{} was removed before its results could be returned",
                                 context.layout.scratch));
  }
  enter(job.workspace, standing, Fate::hold);
  return {.fate = Fate::hold, .failed = true, .scratch_is_missing = true};
}

// gc comes by again and again. It looks at what arrived before only when scratch is about to go.
Delivery deliver_again(const Job& job, Order order) {
  const Proof proof = std::exchange(order.proof, Proof::sent);
  Delivery rest = deliver(job, order);
  if (!rest.is_whole() || proof != Proof::destination) return rest;
  order.proof = proof;
  Delivery all = deliver(job, order);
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

Conclusion return_results(const Job& job, const Standing& standing) {
  const Context& context = job.context();
  const bool is_first = standing.phase == Phase::running;
  const bool was_held = standing.phase == Phase::held;
  const Proof proof = standing.handed_over ? Proof::manifest : Proof::destination;
  const Order order = final_order(
      context, proof, is_first && !context.plan.results.empty() ? Strays::count : Strays::guard);
  if (!order.empty() && !job.workspace.has_scratch().value_or(true))
    return without_scratch(job, standing);

  const Delivery delivery = was_held ? deliver_again(job, order) : deliver(job, order);
  report_delivery(context, delivery, is_first);
  const bool refused = delivery.problems.count > 0;
  for (const auto& error : was_held ? std::vector<Error>{} : delivery.problems.first)
    report_problem(context, error.message);
  const std::string why = count_of(delivery.problems.count, "result") + " could not be delivered";
  const Fate fate = decide(
      standing.phase, refused ? rescue(job, was_held ? Proof::destination : proof, why) : delivery);
  enter(job.workspace, standing, fate);
  if (fate == Fate::discard && !standing.handed_over) tell_of_format_2_files(context);
  if (fate == Fate::hold && !was_held) {
    announce_hold(
        job, refused ? why + "; the job's files are" : "so that nothing is lost, the new files are",
        job.workspace.held_results());
  } else if (fate == Fate::discard && was_held && !refused) {
    say("all results have now been delivered");
  }
  return {.fate = fate,
          .failed = refused || !delivery.missing.empty() || !delivery.conflicts.empty()};
}

}  // namespace

// Scratch outlives its results' journey: only a delivery that is known to be whole lets it go.
Fate decide(std::optional<Phase> phase, const Delivery& delivery) {
  if (!phase) return Fate::hold;
  if (!may_have_results(*phase)) return Fate::discard;
  return delivery.is_whole() ? Fate::discard : Fate::hold;
}

Result<Standing> recall(Workspace& workspace) {
  Standing standing = TRY(read_standing(workspace.run()));
  if (!may_have_results(standing.phase)) return standing;
  TRY(workspace.load());
  TRY(Manifest(workspace.directory()).check_length(standing.manifest));
  return standing;
}

Result<> recall_layout(Workspace& workspace) {
  workspace.context.layout =
      TRY(decode_record<Layout>(TRY(read_standing(workspace.run())).layout, "the layout"));
  return {};
}

Result<> stage_once(Workspace& workspace, const std::string& step,
                    const std::function<Result<>()>& stage) {
  // Later steps need not wait for a checkpoint or a "put" that holds the lock.
  if (has_started(read_standing(workspace.run()).value_or(Standing{}).phase)) return {};
  const Fd lock = TRY(workspace.lock());
  const Standing standing = TRY(read_standing(workspace.run()));
  if (has_started(standing.phase)) return {};
  if (standing.refused == step) return Failure(Error{"", kAlreadySaid});
  const Dir& work = workspace.directory();
  TRY(write_standing(work, {Phase::staging}));
  if (auto staged = stage(); !staged) {
    best_effort(write_standing(work, {.phase = Phase::staging, .refused = step}));
    return staged;
  }
  return write_standing(work, {.phase = Phase::running,
                               .manifest = TRY(Manifest(work).length()),
                               .layout = encode_record(workspace.context.layout)});
}

Conclusion conclude(const Job& job) {
  const auto lock = job.workspace.lock();
  const auto standing = lock ? recall(job.workspace) : Failure(lock.error());
  if (!standing) return without_record(job, standing.error());
  const Conclusion conclusion = may_have_results(standing->phase)
                                    ? return_results(job, *standing)
                                    : Conclusion{decide(standing->phase, {})};
  withdraw_claim(job.workspace);
  return conclusion;
}

Fate conclude_by_rescue(const Job& job) {
  const auto lock = job.workspace.lock();
  const auto standing = lock ? recall(job.workspace) : Failure(lock.error());
  if (!standing) return decide(std::nullopt, {});
  if (!may_have_results(standing->phase)) return decide(standing->phase, {});
  const Proof proof = standing->phase == Phase::returned ? Proof::manifest : Proof::none;
  const Fate fate =
      decide(standing->phase, rescue(job, proof, "the results could not be delivered in time"));
  if (fate == Fate::discard) enter(job.workspace, *standing, fate);
  return fate;
}

Result<> release(const Workspace& workspace) {
  TRY(write_standing(workspace.directory(), {Phase::released}));
  withdraw_claim(workspace);
  tell_of_format_2_files(workspace.context);
  if (!TRY(workspace.has_scratch())) return {};
  const bool is_own_name = workspace.context.layout.keeper == Keeper::user &&
                           workspace.whole_scratch() != workspace.held_path();
  if (is_own_name) return remove_own_scratch(workspace);
  TRY(Dir::open(workspace.scratch()).and_then(remove_contents));
  return Dir::open(workspace.whole_scratch()).and_then(remove_contents);
}

}  // namespace stagehand
