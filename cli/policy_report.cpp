// stagehand policy report and replay: what the rules did to jobs, and what other rules would have
// done.
#include <algorithm>
#include <fstream>
#include <iostream>

#include "cli/json.hpp"
#include "cli/policy/history.hpp"
#include "cli/policy/installed.hpp"
#include "cli/policy/lua.hpp"
#include "sys/dir.hpp"
#include "sys/units.hpp"

namespace stagehand::cli {

namespace {

constexpr size_t kUsersShown = 5;

class Tally {
 public:
  void add(const std::string& rule, const std::string& action, const std::string& user,
           int64_t jobs) {
    users_[{rule, action}][user] += jobs;
  }

  void print(const Call& call, Json whole) const {
    whole["rules"] = Json::array();
    if (!call.has("json"))
      print_line(users_.empty()
                     ? "No rule changed, rejected or warned about a job."
                     : text("{:<28} {:<13} {:>7}  {}", "RULE", "ACTION", "JOBS", "USERS"));
    for (const auto& [key, by_user] : users_) {
      std::vector<std::pair<std::string, int64_t>> users(by_user.begin(), by_user.end());
      std::ranges::stable_sort(users, std::greater<>(),
                               [](const auto& user) { return user.second; });
      int64_t jobs = 0;
      Strings shown;
      for (const auto& [user, count] : users) {
        jobs += count;
        if (shown.size() < kUsersShown) shown.push_back(text("{} ({})", user, count));
      }
      if (users.size() > kUsersShown)
        shown.push_back(text("and {} more", users.size() - kUsersShown));
      if (!call.has("json"))
        print_line(text("{:<28} {:<13} {:>7}  {}", key.first, key.second, jobs, join(shown, ", ")));
      whole["rules"].push_back(
          {{"rule", key.first}, {"action", key.second}, {"jobs", jobs}, {"users", by_user}});
    }
    if (call.has("json")) print_json(whole);
  }

 private:
  std::map<std::pair<std::string, std::string>, std::map<std::string, int64_t>> users_;
};

// See enforce in policy/hooks.lua.
void read_log(std::istream& log, Tally& tally) {
  constexpr std::string_view mark = "lua: stagehand: policy user=";
  for (std::string line; std::getline(log, line);) {
    const size_t at = line.find(mark);
    if (at == std::string::npos) continue;
    const Strings words = split(line.substr(at, line.find('"', at) - at), " ");
    tally.add(value_in(words, "rule").value_or(""), value_in(words, "action").value_or(""),
              value_in(words, "user").value_or(""), 1);
  }
}

Result<int> report(const Call& call) {
  Strings paths = call.all("LOG");
  if (paths.empty()) paths = {TRY(ask_controller_settings()).get("SlurmctldLogFile")};
  Tally tally;
  for (const auto& path : paths) {
    if (path.empty())
      return fail(
          "slurmctld has no log file; try: journalctl -u slurmctld | stagehand policy report -");
    std::ifstream file(path == "-" ? "/dev/null" : path);
    if (!file || is_directory(path)) return cannot("read", path, file ? EISDIR : errno);
    read_log(path == "-" ? std::cin : file, tally);
  }
  tally.print(call, Json::object());
  return kSuccess;
}

Result<int> replay(const Call& call) {
  const auto since = parse_time(call.has("since") ? call.get("since") : "30d");
  if (!since || to_integer(call.get("since")))
    return wrong_call("--since takes a time with its unit, such as 30d");
  PolicySite site = TRY(candidate_site(TRY(call.config()), ""));
  TRY(ask_about_cluster(site));
  if (!site.counts_gpus() && holds(site.controller.get("GresTypes"), "gpu"))
    warn("AccountingStorageTRES lacks gres/gpu, so sacct does not tell which jobs had GPUs");
  const auto counted = TRY(past_jobs(*since));
  const std::vector<std::pair<PastJob, int64_t>> jobs(counted.begin(), counted.end());
  std::string lines;
  int64_t total = 0;
  for (const auto& [job, count] : jobs) {
    lines += job + "\n";
    total += count;
  }
  Tally tally;
  for (const auto& event : split(
           TRY(run_lua(policy_replay(site, lines), site.controller.get("PluginDir"), 1h)), "\n")) {
    const Strings words = split(event, " ");
    const auto& [job, count] = jobs.at(to_integer(words.at(0)).value_or(0));
    tally.add(words.at(2), words.at(1), job.substr(0, job.find('|')), count);
  }
  if (!call.has("json"))
    print_line(text("{} of the last {}, under {}:", count_of(total, "job"), format_time(*since),
                    site.config.path));
  tally.print(call, {{"jobs", total}});
  return kSuccess;
}

}  // namespace

Subcommand policy_report_command() {
  return {"policy report",
          "Sum up the policy's lines in slurmctld's log, by rule and user",
          "  stagehand policy report\n  journalctl -u slurmctld --since today | stagehand policy "
          "report -",
          {{Parameter::Kind::operands, "LOG", "Default: SlurmctldLogFile; - is standard input"},
           json_flag()},
          report};
}

Subcommand policy_replay_command() {
  return {"policy replay",
          "Show what the settings would have done to past jobs",
          "  stagehand --config new.yaml policy replay --since 7d",
          {{Parameter::Kind::value, "since", "How far back; default: 30d", "TIME"}, json_flag()},
          replay};
}

}  // namespace stagehand::cli
