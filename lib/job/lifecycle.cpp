#include "job/lifecycle.hpp"

#include "job/held_notes.hpp"
#include "plan/glob.hpp"
#include "plan/placeholders.hpp"
#include "sys/messages.hpp"
#include "sys/path.hpp"
#include "sys/remove_tree.hpp"

namespace stagehand {
namespace {

std::string reason_for_nothing(const Context& context, const Delivery& delivery) {
  const Order order = final_order(context);
  if (delivery.problems.count > 0) return "see the errors";
  if (delivery.earlier) return "all had been returned already";
  if (context.plan.no_results) return "the job has --stage-out=none";
  if (order.checkpoints && order.specs.empty() && !context.plan.starts_in_scratch()) {
    return "no checkpoint in scratch has changed; a job must write them under $STAGE_DIR, or have "
           "--stage-chdir=yes";
  }
  if (!order.everything && order.specs.empty()) {
    return order.checkpoints ? "no checkpoint has changed" : "the job has no --stage-out";
  }
  if (delivery.left_behind.files > 0) {
    return delivery.matched_anything ? "what --stage-out matched is unchanged"
                                     : "--stage-out matched no file";
  }
  return context.plan.starts_in_scratch()
             ? "the job wrote nothing in scratch; the likely cause is a 'cd $SLURM_SUBMIT_DIR' in "
               "the script, or an input that --stage-in lacks"
             : "the job wrote nothing in scratch ($STAGE_DIR)";
}

void report_problem(const Context& context, const std::string& message) {
  // First, since the job's output may be on the file server that is at fault.
  tell_syslog(Urgency::problem, text("job {} on {}: {}", context.job, context.node, message));
  complain(message);
}

enum class Look : uint8_t { first, later };

void report(const Context& context, const Delivery& delivery, Look look) {
  const bool first = look == Look::first;
  for (const auto& note : delivery.notes) say(note);
  if ((first && context.asked) || delivery.returned.files > 0) say(closing_line(context, delivery));
  for (const auto& pattern : first ? delivery.missing : Strings{}) {
    complain(text("the required result {} is missing: the job did not write it in {}",
                  excerpt(pattern), context.scratch));
  }
}

Result<std::string> rescue_path(const Job& job) {
  std::string pattern;
  for (const char letter : job.config.scratch.rescue_dir) {
    pattern += letter == '%' ? "%" : escape_pattern({&letter, 1});
  }
  pattern = for_node(pattern, job.context().node);
  return tidy_path(unescape_pattern(TRY(fill_placeholders(pattern, job.context().environment))));
}

}  // namespace

std::string closing_line(const Context& context, const Delivery& delivery) {
  std::string line;
  if (delivery.returned.files == 0) {
    line = "returned nothing: " + reason_for_nothing(context, delivery);
  } else {
    const size_t others = delivery.places.size() - 1;
    line = text("returned {} to {}{} in {:.1f} s", describe(delivery.returned), delivery.places[0],
                others == 0 ? "" : " and " + count_of(others, "other place"), delivery.seconds);
  }
  if (delivery.left_behind.files > 0) {
    line +=
        text("; --stage-out left behind {} ({})", count_of(delivery.left_behind.files, "new file"),
             format_size(delivery.left_behind.bytes));
  }
  return line;
}

void announce_hold(const Job& job, std::string_view what) {
  const Context& context = job.context();
  const Seconds keep = job.config.scratch.keep_held;
  const std::string message =
      text("{} held on {} in {} for {}; to get them, run: stagehand recover {} --node {}", what,
           context.node, job.workspace.held_path(), format_time(keep), context.job, context.node);
  tell_syslog(Urgency::problem, text("job {}: {}", context.job, message));
  say(message);
  best_effort(write_held_note(job.workspace, keep));
}

bool rescue(const Job& job, std::string_view why) {
  const Context& context = job.context();
  if (job.config.scratch.rescue_dir.empty()) return false;
  const auto directory = rescue_path(job);
  Order order = final_order(context);
  order.elsewhere = directory.value_or("");
  Delivery delivery = directory ? deliver(job, order) : Delivery{};
  // A --stage-out that matched nothing is likely mistaken, and must not cost the new files.
  if (!delivery.matched_anything && delivery.left_behind.files > 0) {
    order.everything = true;
    delivery = deliver(job, order);
  }
  const auto done = directory ? delivery.problems.result() : Failure(directory.error());
  if (!done) {
    report_problem(context, "scratch.rescue_dir is no help: " + done.error().message);
    return false;
  }
  const std::string message =
      text("{}; they are in {}, from where you can move them", why, *directory);
  tell_syslog(Urgency::problem, text("job {} on {}: {}", context.job, context.node, message));
  say(message);
  return true;
}

Conclusion conclude(const Job& job) {
  Workspace& workspace = job.workspace;
  const auto lock = workspace.lock();
  best_effort(workspace.reload());  // for what "put --at-exit" added
  if (!workspace.has(Mark::staged) || workspace.has(Mark::released)) return {};
  const Context& context = workspace.context;
  const bool first = !workspace.has(Mark::concluded);
  const bool failed_before = workspace.has(Mark::undelivered);
  Order order = final_order(context);
  if (!workspace.has_scratch()) {
    const bool loses = (first || failed_before) && !order.empty();
    if (loses)
      report_problem(context,
                     text("{} was removed before its results could be returned", context.scratch));
    if (failed_before) remove_held_note(workspace);
    best_effort(workspace.set(Mark::concluded));
    return {.failed = loses};
  }

  order.count_left_behind = order.count_left_behind && first;
  const Delivery delivery = deliver(job, order);
  const bool unmatched = !delivery.matched_anything && delivery.left_behind.files > 0;
  // Without the mark, as on a full disk, the next look must count again.
  const bool marked = !unmatched || workspace.set(Mark::unmatched);
  report(context, delivery, first ? Look::first : Look::later);

  bool undelivered = delivery.problems.count > 0;
  if (undelivered && !failed_before) {
    for (const auto& error : delivery.problems.first) report_problem(context, error.message);
  }
  const std::string why = count_of(delivery.problems.count, "result") + " could not be delivered";
  const bool rescued = undelivered && rescue(job, why);
  undelivered = undelivered && !rescued;
  if (undelivered && !failed_before) {
    announce_hold(job, why + "; the job's files are");
    best_effort(workspace.set(Mark::undelivered));
  } else if (unmatched) {
    announce_hold(job, "so that nothing is lost, the new files are");
  } else if (failed_before && !undelivered) {
    if (!rescued) say("all results have now been delivered");
    workspace.clear(Mark::undelivered);
    if (!workspace.has(Mark::unmatched)) remove_held_note(workspace);
  }
  if (marked) best_effort(workspace.set(Mark::concluded));
  return {.failed = delivery.problems.count > 0 || !delivery.missing.empty(),
          .hold = undelivered || unmatched || workspace.has(Mark::unmatched)};
}

bool recover(const Job& job, const std::string& directory) {
  const Workspace& workspace = job.workspace;
  const auto lock = workspace.lock();
  if (!workspace.has(Mark::released)) {
    Order order = final_order(job.context());
    order.everything = order.everything || workspace.has(Mark::unmatched);
    order.count_left_behind = false;
    order.elsewhere = directory;
    const Delivery delivery = deliver(job, order);
    report(job.context(), delivery, Look::later);
    for (const auto& error : delivery.problems.first) complain(error.message);
    if (delivery.problems.count > 0) return false;
    if (delivery.returned.files == 0) say("all had been returned already");
    best_effort(workspace.set(Mark::released));
    best_effort(Dir::open(workspace.scratch()).and_then(remove_contents));
  }
  remove_held_note(workspace);
  return true;
}

}  // namespace stagehand
