#include "job/checkpoint_saver.hpp"

#include "stage/checkpoint/checkpoints.hpp"
#include "stage/checkpoint/resume.hpp"
#include "stage/results/delivery.hpp"
#include "sys/messages.hpp"
#include "sys/pause.hpp"
#include "sys/replace_file.hpp"

namespace stagehand {
namespace {

constexpr const char* kSavedName = "saved";  // the time of the last round

}  // namespace

CheckpointSaver::CheckpointSaver(const Job& job, const Supervisor& supervisor)
    : workspace_(job.workspace.clone()),
      job_{workspace_, job.config, &stopped_, job.patience, true},
      supervisor_(supervisor),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void CheckpointSaver::run(const std::stop_token& stop) {
  const Dir& work = job_.workspace.directory();
  const Milliseconds every = job_.context().plan.checkpoint_interval();
  const Milliseconds again = std::clamp<Milliseconds>(every / 20, 100ms, 10s);
  const Milliseconds patience = std::max<Milliseconds>(every, 3s);  // for a quiet moment

  bool is_busy = false;
  for (Clock::time_point overdue_at;;) {
    // The time is the run's, not this task's, so that a row of short steps saves too.
    const int64_t last =
        to_integer(trim(work.read(kSavedName).value_or(""))).value_or(job_.context().started);
    const auto due =
        every - std::chrono::ceil<Milliseconds>(std::chrono::nanoseconds(wall_clock() - last));
    if (!pause_for(stop, is_busy ? again : std::min(due, every))) return;
    if (!is_busy && due > 0ms) continue;
    if (!is_busy)
      best_effort(
          rewrite_line(work, kSavedName, text("{}\n", wall_clock()), 0600, Durability::cached));
    const bool was_busy = is_busy;
    is_busy = save(was_busy && Clock::now() > overdue_at ? Trigger::overdue : Trigger::periodic);
    if (!was_busy) overdue_at = Clock::now() + patience;
  }
}

bool CheckpointSaver::save(Trigger trigger) {
  // If the signal ends the job, all goes in a moment anyway.
  if (wall_clock() - supervisor_.ending().struck < kNanosecondsASecond) return true;
  const auto lock = job_.workspace.lock();
  const auto state = read_run_state(job_.workspace.run());
  if (!lock || (state && state->phase != Phase::running)) return false;
  if (workspace_.context.layout.is_in_place()) best_effort(workspace_.load());
  DeliveryRule rule = saving_rule(job_.context(), trigger);
  rule.last_signal = [this] { return supervisor_.ending().struck; };
  const Delivery delivery = deliver(job_, rule);
  if (delivery.returned.files > 0) best_effort(publish_resume_list(job_.workspace));
  Strings news = delivery.notes;
  if (delivery.problems.count > 0 && !stopped_) {
    news.push_back(text("a {} was not saved, and will be tried again: ",
                        job_.context().plan.checkpoints.empty() ? "file" : "checkpoint") +
                   delivery.problems.first[0].message);
  }
  for (const auto& message : news) {
    if (!has(said_, message)) (message.starts_with("warning: ") ? say : warn)(message);
    add_once(said_, message);
  }
  return delivery.busy && delivery.returned.files == 0;
}

}  // namespace stagehand
