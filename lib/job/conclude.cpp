#include "job/conclude.hpp"

#include "sys/messages.hpp"

namespace stagehand {
namespace {

std::string reason_for_nothing(const Context& context, const Delivery& delivery) {
  const Order order = final_order(context);
  if (delivery.problems.count > 0) return "see the errors";
  if (delivery.earlier) return "all had been returned already";
  if (context.plan.no_results) return "the job has --stage-out=none";
  if (!order.everything && order.specs.empty()) return "the job has no --stage-out";
  if (delivery.left_behind.files > 0) {
    return delivery.matched_anything ? "what --stage-out matched is unchanged"
                                     : "--stage-out matched no file";
  }
  return context.plan.starts_in_scratch() ? "the job wrote nothing in scratch; if the script has a "
                                            "'cd $SLURM_SUBMIT_DIR', that is the likely cause"
                                          : "the job wrote nothing in scratch ($STAGE_DIR)";
}

void report_problem(const Context& context, const std::string& message) {
  complain(message);
  tell_syslog(Urgency::problem, text("job {} on {}: {}", context.job, context.node, message));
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
  const std::string message =
      text("{} held on {} in {} for {}; to get them, run: stagehand recover {}", what, context.node,
           job.workspace.held_path(), format_time(job.config.scratch.keep_held), context.job);
  say(message);
  tell_syslog(Urgency::problem, text("job {}: {}", context.job, message));
}

Conclusion conclude(const Job& job) {
  Workspace& workspace = job.workspace;
  const auto lock = workspace.lock();
  best_effort(workspace.reload());  // for what "put --at-exit" added
  if (!workspace.has(Mark::staged) || workspace.has(Mark::released)) return {};
  const Context& context = workspace.context;
  const bool first = !workspace.has(Mark::concluded);
  const bool failed_before = !workspace.read(Mark::concluded).empty();

  Order order = final_order(context);
  order.count_left_behind = order.count_left_behind && first;
  const Delivery delivery = deliver(job, order);
  const bool undelivered = delivery.problems.count > 0;
  const bool unmatched = !delivery.matched_anything && delivery.left_behind.files > 0;
  if (unmatched) best_effort(workspace.set(Mark::unmatched));

  for (const auto& note : delivery.notes) say(note);
  if ((first && context.asked) || delivery.returned.files > 0) say(closing_line(context, delivery));
  if (first) {
    for (const auto& pattern : delivery.missing) {
      complain(text("the required result {} is missing: the job did not write it in {}",
                    excerpt(pattern), context.scratch));
    }
  }
  if (undelivered && !failed_before) {
    for (const auto& error : delivery.problems.first) report_problem(context, error.message);
    announce_hold(job, text("{} could not be delivered; the results are",
                            count_of(delivery.problems.count, "item")));
  } else if (unmatched) {
    announce_hold(job, "so that nothing is lost, the new files are");
  } else if (failed_before && !undelivered) {
    say("all results have now been delivered");
  }
  best_effort(workspace.set(Mark::concluded, undelivered ? "undelivered" : ""));
  return {.failed = undelivered || !delivery.missing.empty(),
          .hold = undelivered || workspace.has(Mark::unmatched)};
}

}  // namespace stagehand
