#include "job/messages.hpp"

#include <unistd.h>

#include <algorithm>

#include "job/held_notes.hpp"
#include "sys/messages.hpp"

namespace stagehand {
namespace {

std::string first_and_more(const Strings& names) {
  return names[0] + (names.size() > 1 ? text(" and {} more", names.size() - 1) : "");
}

std::string reason_for_nothing(const Context& context, const Delivery& delivery) {
  const DeliveryRule rule = final_rule(context);
  const std::string where = context.nodes ? " on " + context.node : "";
  if (delivery.problems.count > 0) return "see the errors";
  if (delivery.earlier) return "all results had been returned already";
  if (context.layout.is_in_place())
    return "no file is new or changed in the copy of " + context.origin;
  if (context.plan.no_results) return "the job has --stage-out=none";
  if (rule.checkpoints && rule.specs.empty() && !context.layout.starts_inside) {
    return "no checkpoint in scratch has changed; a job must write them under $STAGE_DIR, or have "
           "--stage-chdir=yes";
  }
  if (!rule.everything && rule.specs.empty()) {
    return rule.checkpoints ? "no checkpoint has changed" : "the job has no --stage-out";
  }
  if (delivery.left_behind.files > 0) {
    return (delivery.matched_anything ? "what --stage-out matched is unchanged"
                                      : "--stage-out matched no file") +
           where;
  }
  const std::string nothing = "no file is new or changed in scratch" + where;
  if (!context.layout.starts_inside) return nothing + " ($STAGE_DIR)";
  return nothing + (context.leaving
                        ? text("; the likely cause is {} in the script", excerpt(*context.leaving))
                        : "");
}

std::string hold_message(const Job& job, std::string_view what, const std::string& place) {
  const Context& context = job.context();
  const ScratchSettings& settings = job.config.scratch;
  const std::string how_long = settings.keep_held == kForever
                                   ? "with no time limit"
                                   : text("for {}{}", settings.keep_held ? "" : "at least ",
                                          format_time(settings.least_hold()));
  return text("{} held on {} in {} {}; to get them, run: stagehand recover {} --node {}", what,
              context.node, place, how_long, context.job, context.node);
}

// The full quota that stopped the results may stop both the message and the note.
void tell_user(const Job& job, const std::string& message, Hold hold) {
  const bool is_said = say_for_good(message);
  if (write_held_note(job.workspace, job.config.scratch.least_hold(), hold) || is_said)
    best_effort(job.workspace.directory().make_link(kToldName, "yes"));
}

}  // namespace

std::string closing_line(const Context& context, const Delivery& delivery) {
  std::string line;
  if (delivery.returned.files == 0) {
    line = "returned nothing: " + reason_for_nothing(context, delivery);
  } else {
    constexpr size_t most_named = 3;
    Strings named = delivery.places;
    std::ranges::sort(named);
    const size_t others = named.size() - std::min(named.size(), most_named);
    named.resize(named.size() - others);
    line = text("returned {} to {}{} in {:.1f} s", describe(delivery.returned), join(named, ", "),
                others == 0 ? "" : " and " + count_of(others, "other place"), delivery.seconds);
  }
  if (delivery.removed > 0)
    line += text("; deleted {} that the job had deleted", count_of(delivery.removed, "file"));
  if (delivery.left_behind.files > 0 && !context.plan.results.empty()) {
    line += text("; {} {} ({}) that --stage-out does not name",
                 delivery.missed || !delivery.problems.result() ? "kept" : "deleted",
                 count_of(delivery.left_behind.files, "new file"),
                 format_size(delivery.left_behind.bytes));
  }
  return line;
}

void report_delivery(const Context& context, const Delivery& delivery, bool is_first) {
  for (const auto& note : delivery.notes) say(note);
  const bool deletes = delivery.left_behind.files > 0 && !delivery.missed;
  const bool expects_word = context.asked && (!context.is_peer() || deletes) &&
                            !(context.plan.has_view() && final_rule(context).empty());
  if ((is_first && expects_word) || delivery.returned.files > 0 || delivery.removed > 0)
    say(closing_line(context, delivery));
  if (is_first && !delivery.conflicts.empty() && context.nodes && !context.layout.has_view()) {
    complain(text(
        "several nodes, or this job and something else, wrote {}, so every version is kept, under "
        "a name that ends in .JOBID.NODE; each node has its own disk, so put a file that ranks "
        "share under $STAGE_ORIGIN, and a node's own in $TMPDIR",
        first_and_more(delivery.conflicts)));
  } else if (is_first && !delivery.conflicts.empty()) {
    complain(
        text("both this job and something else made, moved or rewrote {}, so both versions are "
             "kept; where they need one name, the job's ends in {}; run a job that shares files "
             "without --stage, or name their directory in "
             "--stage-exclude",
             first_and_more(delivery.conflicts), context.suffix()));
  }
  for (const auto& refusal :
       is_first || delivery.returned.files > 0 ? delivery.refusals : Strings{})
    complain(refusal);
  if (is_first && delivery.disk_was_full) {
    complain(text(
        "the scratch disk of {} was full, so the job's files may be cut short; what they replace "
        "or delete is kept in replaced-{}; ask for enough room with --stage-scratch=SIZE",
        context.node, context.job));
  }
  for (const auto& pattern : is_first ? delivery.missing : Strings{}) {
    complain(text("the required result {} is missing: the job did not write it in {}",
                  excerpt(pattern), context.layout.scratch));
  }
}

void report_problem(const Context& context, const std::string& message) {
  // First, since the job's output may be on the file server that is at fault.
  tell_syslog(Urgency::problem, text("job {} on {}: {}", context.job, context.node, message));
  complain(message);
}

void announce_hold(const Job& job, std::string_view what, const std::string& place, Hold hold) {
  const std::string message = hold_message(job, what, place);
  tell_syslog(Urgency::problem, text("job {}: {}", job.context().job, message));
  tell_user(job, message, hold);
}

void renew_hold(const Job& job, Hold hold) {
  if (!job.workspace.directory().contains(kToldName)) {
    tell_user(job, hold_message(job, "the job's files are", job.workspace.held_results()), hold);
    return;
  }
  const Run run = Run::load(job.workspace.run()).value_or(Run{});
  const Seconds past((run.is_held() ? wall_clock() - run.held_since : 0) / kNanosecondsASecond);
  const Seconds least = job.config.scratch.least_hold();
  best_effort(write_held_note(job.workspace, least == kForever ? least : least - past, hold));
}

void speak_to_job(const Context& context) {
  if (context.output.empty()) return;
  const auto file = open_file(context.output, O_WRONLY | O_APPEND | O_NONBLOCK);
  if (file) dup2(file->get(), STDERR_FILENO);
}

}  // namespace stagehand
