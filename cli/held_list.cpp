#include "cli/held_list.hpp"

#include <unistd.h>

#include <algorithm>

#include "cli/command.hpp"
#include "slurm/slurm_command.hpp"
#include "sys/messages.hpp"

namespace stagehand::cli {
namespace {

constexpr std::chrono::nanoseconds kRemovalsShown = 30 * 24h;

}  // namespace

std::vector<HeldNote> own_notes() {
  const auto home = Environment::of_process().find("HOME");
  return read_held_notes(home ? *home : account_of(getuid()).value_or(Account{}).home);
}

Json held_results(const std::vector<HeldNote>& notes, bool prints) {
  const bool must_ask =
      std::ranges::any_of(notes, [](const HeldNote& note) { return note.is_running.has_value(); });
  const auto queued =
      must_ask
          ? ask_slurm({"squeue", "--all", "--noheader", text("--user={}", getuid()), "--format=%A"})
          : Strings{};
  const auto is_queued = [&](const std::string& job) { return queued && has(*queued, job); };
  Json held = Json::array();
  for (const auto& note : notes) {
    if (note.is_running && is_queued(note.job)) continue;
    if (note.removal) {
      warn(text("job {}: {}", note.job, *note.removal));
      if (wall_clock() - note.expires > kRemovalsShown.count()) unlink(note.file.c_str());
      continue;
    }
    const Seconds left(std::max<int64_t>(0, (note.expires - wall_clock()) / kNanosecondsASecond));
    held.push_back({{"job", note.job},
                    {"node", note.node},
                    {"origin", note.origin},
                    {"path", note.path},
                    {"seconds_left", left.count()},
                    {"certain", !note.is_running}});
    if (!prints) continue;
    if (held.size() == 1)
      print_line(text("{:<10} {:<12} {:<9} {}", "JOB", "NODE", "KEPT FOR", "ORIGIN"));
    print_line(text(
        "{:<10} {:<12} {:<9} {}", note.job, note.node,
        left == 0s ? "overdue"
                   : format_time(left > 1h ? std::chrono::floor<std::chrono::hours>(left) : left),
        note.origin + (note.is_running ? "  (the job did not say how it ended)" : "")));
  }
  return held;
}

}  // namespace stagehand::cli
