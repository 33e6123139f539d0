#include "root/close.hpp"

#include <algorithm>

#include "root/quota.hpp"
#include "root/room.hpp"
#include "root/worker.hpp"
#include "store/cache_index.hpp"
#include "store/counters.hpp"
#include "store/phase.hpp"
#include "store/stores.hpp"
#include "sys/path.hpp"
#include "sys/remove_tree.hpp"

namespace stagehand::root {
namespace {

constexpr int kTries = 3;

Milliseconds time_left(const Closing& closing) {
  return std::chrono::ceil<Milliseconds>(closing.start + closing.time.to_deliver - Clock::now());
}

Result<ErrandReply> have_returned(const Site& site, const Run& run, const Closing& closing) {
  const Milliseconds for_rescue =
      site.config.scratch.rescue_dir.empty() ? 0ms : time_left(closing) / 4;
  Result<ErrandReply> reply =
      cannot("start", "the process that returns the job's results", ETIMEDOUT);
  for (int tries = 0; !reply && tries < kTries && time_left(closing) > for_rescue; ++tries) {
    reply = send_errand(site, run, {.errand = Errand::conclude, .restarts = closing.restarts},
                        time_left(closing) - for_rescue);
  }
  if (reply || for_rescue <= 0ms) return reply;
  const auto rescued = send_errand(site, run, {Errand::rescue}, time_left(closing));
  return rescued && rescued->fate == Fate::discard ? rescued : reply;
}

Result<> have_moved_to_store(const Site& site, const Run& run, const Closing& closing) {
  const auto send = [&] {
    return send_errand(site, run, {Errand::move_to_store},
                       std::max<Milliseconds>(time_left(closing) + closing.time.to_hold, 100ms));
  };
  const uint64_t room = TRY(send()).room;
  if (room == 0) return {};
  const std::string store(parent_path(run.path));
  make_room(site, run.node, store, room, (time_left(closing) + closing.time.to_hold) / 2);
  if (TRY(send()).room == 0) return {};
  return fail("{} has no room to hold the results, which stay in the job's $TMPDIR", store);
}

std::string cause_of(const Error& error, const Site& site, Seconds limit) {
  if (error.code != ETIMEDOUT) return error.message;
  return text("delivery did not finish within {} ({})",
              limit == site.config.transfer.epilog_limit ? "transfer.epilog_limit"
                                                         : "the time that Slurm gives an epilog",
              format_time(limit));
}

// A run whose record cannot be read keeps its scratch where it is, unless that is in a $TMPDIR that
// the site is about to wipe.
void hold_damaged(const Site& site, const JobOnNode& job, const std::string& path,
                  const Error& damage, const Closing& closing) {
  report(job.job, job.node, damage.message + "; its scratch is held where it is");
  if (!is_directory(path)) return;
  best_effort(have_moved_to_store(
      site, {.path = path, .node = job.node, .identity = job.identity, .is_vouched_for = true},
      closing));
}

Result<std::vector<Run>> indexed_runs(const Site& site, const JobOnNode& job, const Dir& index,
                                      const Closing& closing) {
  std::vector<Run> runs;
  for (const auto& name : TRY(index.names())) {
    if (name.starts_with('.')) continue;
    const std::string path = index.read_link(name).value_or(index.path_of(name));
    auto run = Run::load(path);
    if (run) runs.push_back(std::move(*run));
    if (!run) hold_damaged(site, job, path, run.error(), closing);
  }
  std::ranges::sort(runs, {}, &Run::created);
  return runs;
}

}  // namespace

Result<ErrandReply> close_run(const Site& site, Run& run, const Closing& closing) {
  lift_limit(run);
  const bool was_untold = run.is_held() && !run.is_user_told();
  auto reply = have_returned(site, run, closing);
  // Earlier runs of the job may have used up the time.
  if (!reply && read_run_state(run.path).value_or(RunState{}).phase == Phase::released)
    reply = ErrandReply{.fate = Fate::discard};
  if (!run.is_held())
    best_effort(count_run(run.path, run.identity.user, !reply || reply->fate == Fate::hold));
  if (reply && reply->fate == Fate::discard) {
    TRY(discard_run(run));
    return reply;
  }
  const bool is_news = !run.is_held();
  // The time for which results are held counts from when their user hears of it.
  if (was_untold && run.is_user_told()) run.held_since = 0;
  if (run.scratch_owner() == ScratchOwner::user) {
    const auto moved = have_moved_to_store(site, run, closing);
    if (!moved) report(run.job, run.node, moved.error().message);
  }
  const auto held = hold_run(run);
  // The errand that should have announced the hold is dead, or stuck.
  if (!reply && is_news) {
    const std::string why = cause_of(reply.error(), site, closing.time.to_deliver);
    report(run.job, run.node, text("{}; its results are held in {}", why, run.path));
    if (time_left(closing) + closing.time.to_hold > -1s)
      best_effort(send_errand(site, run, {Errand::announce, why}, 1s));
  }
  return held.map([&] { return reply.value_or(ErrandReply{}); });
}

Result<EmptyReply> close_job(const JobOnNode& job) {
  const Site site = Site::to_close(job);
  const auto timeout = job.timeout ? std::optional(Seconds(*job.timeout)) : std::nullopt;
  const Closing closing{.time = EpilogTime::within(site.config.transfer.epilog_limit, timeout),
                        .restarts = job.restarts};
  const Dir live = TRY(open_private(job.run_dir, 0700));
  const std::string index(base_name(job.index_path()));
  Result<EmptyReply> outcome;
  const Dir listed = TRY(live.child(index));
  for (auto& run : TRY(indexed_runs(site, job, listed, closing))) {
    run.is_vouched_for = true;
    if (const auto closed = close_run(site, run, closing); !closed) {
      report(run.job, run.node, closed.error().message);
      outcome = Failure(closed.error());
    }
    if (!site.is_guessed && time_left(closing) > 0s)
      trim_cache(std::string(parent_path(run.path)), site.config.cache_size);
  }
  TRY(remove_tree(live, index));
  return outcome;
}

}  // namespace stagehand::root
