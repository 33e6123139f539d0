#include "slurm/requeue.hpp"

#include <algorithm>
#include <csignal>

#include "slurm/hostlist.hpp"
#include "slurm/sent_away.hpp"
#include "slurm/slurm_command.hpp"
#include "sys/messages.hpp"
#include "sys/process.hpp"

namespace stagehand {

namespace {

constexpr int kMostTries = 5;
constexpr int kMostWaits = 10;

// Slurm itself tells whether a job like this one could run elsewhere.
bool could_run(const QueueRow& job, const std::string& excluded, const Environment& environment) {
  Strings command{"sbatch", "--test-only", "--exclude=" + excluded, "--time=1"};
  const auto add = [&](const char* option, std::string value) {
    for (const std::string prefix : {"gres:", "gres/"}) {
      for (size_t at = 0; (at = value.find(prefix)) != std::string::npos;)
        value.erase(at, prefix.size());
    }
    if (!value.empty() && value != "0") command.push_back(text("--{}={}", option, value));
  };
  for (const auto& [option, column] :
       std::initializer_list<std::pair<const char*, const char*>>{{"partition", "Partition"},
                                                                  {"account", "Account"},
                                                                  {"qos", "QOS"},
                                                                  {"reservation", "Reservation"},
                                                                  {"nodes", "NumNodes"},
                                                                  {"mincpus", "MinCpus"},
                                                                  {"tmp", "MinTmpDisk"},
                                                                  {"nodelist", "ReqNodes"},
                                                                  {"gres", "tres-per-node"},
                                                                  {"constraint", "Feature"}})
    add(option, job.at(column));
  const std::string gpus = job.at("tres-per-job") + job.at("tres-per-task");
  if (const size_t at = gpus.find("gpu:");
      at != std::string::npos && job.at("tres-per-node").empty())
    add("gpus", split(gpus.substr(at + 4) + ",", ",")[0]);
  const std::string per_cpu = environment.get("SLURM_MEM_PER_CPU");
  add("mem", per_cpu.empty() ? environment.get("SLURM_MEM_PER_NODE")
                             : text("{}", to_integer(per_cpu).value_or(0) *
                                              to_integer(job.at("MinCpus")).value_or(1)));
  command.emplace_back("--wrap=true");
  Environment plain;
  for (const char* name : {"PATH", "HOME", "SLURM_CONF", "LD_LIBRARY_PATH"}) {
    if (const auto value = environment.find(name)) plain.set(name, *value);
  }
  return ask_slurm(command, plain).has_value();
}

}  // namespace

bool requeue_away(const NodeFault& fault, const Environment& job) {
  if (fault.nodes.empty() || job.find("SLURM_HET_SIZE")) return false;

  (void)signal(SIGCHLD, SIG_DFL);
  // The number of an array's last task would name them all.
  const std::string id =
      job.find("SLURM_ARRAY_TASK_ID")
          ? text("{}_{}", job.get("SLURM_ARRAY_JOB_ID"), job.get("SLURM_ARRAY_TASK_ID"))
          : job.get("SLURM_JOB_ID");
  const auto rows = ask_queue(
      {"Requeue", "Partition", "Account", "QOS", "Reservation", "NumNodes", "MinCpus", "MinTmpDisk",
       "ReqNodes", "tres-per-node", "tres-per-job", "tres-per-task", "Feature"},
      {"--jobs=" + id}, job);
  if (!rows || rows->size() != 1 || rows->front().at("Requeue") != "1") return false;
  // squeue would sort the list, in those releases in which it shows it.
  const auto shown = ask_slurm({"scontrol", "show", "job", id}, job).value_or(Strings{});
  const auto line = std::ranges::find_if(
      shown, [](const std::string& one) { return trim(one).starts_with("ReqNodeList="); });
  if (line == shown.end()) return false;
  std::string excluded = value_in(split(*line, " "), "ExcNodeList").value_or("");
  if (excluded == "(null)") excluded.clear();
  const SentAway before = SentAway::of(job);
  SentAway after = before;
  Strings nodes = expand_hostlist(excluded);
  for (const auto& node : fault.nodes) {
    add_once(nodes, node);
    add_once(after.nodes, node);
  }
  const bool moves = before.moves < kMostTries && could_run(rows->front(), join(nodes, ","), job);
  if (!moves && (!fault.may_pass || before.waits >= kMostWaits)) return false;
  ++(moves ? after.moves : after.waits);
  // Any of those nodes may have room by the next try.
  if (!moves) std::erase_if(nodes, [&](const std::string& node) { return has(after.nodes, node); });
  if (!moves) after.nodes.clear();
  // With no note the job would take itself for restarted, and might go round for ever.
  if (const auto noted = after.save(job); !noted) {
    complain("the job cannot be requeued: " + noted.error().message);
    return false;
  }

  for (const int number : kEndingSignals) (void)signal(number, SIG_IGN);
  if (!ask_slurm({"scontrol", "requeue", id}, job)) {
    best_effort(before.save(job));
    return false;
  }
  // It cannot start again before this process has ended. One that may come back here keeps Slurm's
  // delay.
  const auto updated =
      ask_slurm({"scontrol", "update", "JobId=" + id, "ExcNodeList=" + join(nodes, ",")}, job);
  if (moves && updated)
    best_effort(ask_slurm({"scontrol", "update", "JobId=" + id, "StartTime=now+5"}, job));
  std::string outcome =
      moves ? "is requeued away from " + join(fault.nodes, ",") : "is requeued, to wait for room";
  if (moves && !updated)
    outcome = text(
        "is requeued, but may come back to {}, which Slurm would not exclude; this was try {} of "
        "{}",
        join(fault.nodes, ","), after.moves, kMostTries);
  tell_syslog(Urgency::problem, text("job {} {}", id, outcome));
  say("the job " + outcome);
  return true;
}

}  // namespace stagehand
