#include "cli/held_list.hpp"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "cli/as_user.hpp"
#include "cli/command.hpp"
#include "config/config.hpp"
#include "slurm/slurm_command.hpp"
#include "sys/messages.hpp"
#include "sys/process.hpp"

namespace stagehand::cli {
namespace {

constexpr std::chrono::nanoseconds kRemovalsShown = 30 * 24h;

}  // namespace

std::vector<HeldNote> own_notes() {
  const auto home = Environment::of_process().find("HOME");
  return read_held_notes(home ? *home : account_of(getuid()).value_or(Account{}).home);
}

// A directory service may not list its accounts, so those that Slurm knows are added.
std::vector<HeldNote> notes_of_all() {
  std::map<std::string, std::pair<Identity, std::string>> users;
  const auto add = [&](const passwd* account) {
    if (account != nullptr)
      users[account->pw_name] = {{account->pw_uid, account->pw_gid}, account->pw_dir};
    return account != nullptr;
  };
  setpwent();
  while (add(getpwent())) {
  }
  endpwent();
  for (const auto& name :
       ask_slurm({"sacctmgr", "--noheader", "--parsable2", "list", "users", "format=User"})
           .value_or(Strings{})) {
    if (!users.contains(name)) add(getpwnam(name.c_str()));
  }
  std::vector<HeldNote> notes;
  for (const auto& user : users) {
    const auto read = [&]() -> Result<std::string> {
      TRY(become(identity_of(user.first, user.second.first.user, user.second.first.group)));
      std::string lines;
      for (const auto& note : read_held_notes(user.second.second)) lines += encode_record(note);
      return lines;
    };
    const auto lines = run_forked(read, 10s);
    if (!lines)
      warn(text("the held results of {} are not listed: {}", user.first, lines.error().message));
    for (auto& note : decode_records<HeldNote>(lines.value_or(""))) {
      if (!note.removal) notes.emplace_back(std::move(note)).user = user.first;
    }
  }
  return notes;
}

Json held_results(const std::vector<HeldNote>& notes, bool prints) {
  const bool must_ask =
      std::ranges::any_of(notes, [](const HeldNote& note) { return note.is_running.has_value(); });
  Strings question{"squeue", "--all", "--noheader", "--format=%A"};
  if (geteuid() != 0) question.push_back(text("--user={}", getuid()));
  const auto queued = must_ask ? ask_slurm(question) : Strings{};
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
    if (!note.user.empty()) held.back()["user"] = note.user;
    if (!prints) continue;
    const auto user_cell = [&](const std::string& cell) {
      return note.user.empty() ? "" : text("{:<12} ", cell);
    };
    if (held.size() == 1)
      print_line(user_cell("USER") +
                 text("{:<10} {:<12} {:<9} {}", "JOB", "NODE", "KEPT FOR", "ORIGIN"));
    print_line(
        user_cell(note.user) +
        text("{:<10} {:<12} {:<9} {}", note.job, note.node,
             left == 0s ? "overdue"
             : left > kForever / 2
                 ? "ever"
                 : format_time(left > 1h ? std::chrono::floor<std::chrono::hours>(left) : left),
             note.origin + (note.is_running ? "  (the job did not say how it ended)" : "")));
  }
  return held;
}

}  // namespace stagehand::cli
