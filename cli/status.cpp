// stagehand status and tail: a look at a running job, through a step of that job.
#include <unistd.h>

#include <algorithm>

#include "cli/command.hpp"
#include "cli/held_list.hpp"
#include "cli/running_job.hpp"
#include "gpu/node/cluster.hpp"
#include "job/peek.hpp"
#include "plan/plan.hpp"
#include "slurm/slurm_command.hpp"
#include "store/task_request.hpp"
#include "sys/fd.hpp"
#include "sys/messages.hpp"
#include "sys/process.hpp"

namespace stagehand::cli {

namespace {

using Kind = Parameter::Kind;

Json as_json(const NodeStatus& status) {
  const auto progress = decode_record<TransferProgress>(status.progress.value_or(""), "");
  return {
      {"node", status.node},
      {"phase", to_field(status.phase)},
      {"scratch", status.scratch},
      {"scratch_bytes", status.scratch_bytes},
      {"transfer", progress ? Json{{"direction", to_field(progress->direction)},
                                   {"bytes", progress->bytes},
                                   {"all_bytes", progress->all_bytes},
                                   {"files", progress->files},
                                   {"all_files", progress->all_files}}
                            : Json()},
      {"last_save_seconds",
       status.last_save ? Json((wall_clock() - *status.last_save) / kNanosecondsASecond) : Json()}};
}

void print_node(const NodeStatus& status) {
  const auto progress = decode_record<TransferProgress>(status.progress.value_or(""), "");
  print_line(text(
      "{:<12} {:<9} {:<11} {:<11} {}", status.node, to_field(status.phase),
      format_size(status.scratch_bytes),
      status.last_save
          ? format_time(Seconds((wall_clock() - *status.last_save) / kNanosecondsASecond)) + " ago"
          : "none",
      progress ? text("{} {} of {}", progress->direction == Direction::in ? "staging" : "returning",
                      format_size(progress->bytes), format_size(progress->all_bytes))
               : "none"));
}

Result<int> status_of_job(const Call& call) {
  const QueuedJob job = TRY(enter_job(call.get("JOB")));
  const auto nodes = answers_in<NodeStatus>(
      job.state == "RUNNING" ? TRY(output_of(peek_at(job, job.nodes, "/bin/true"))) : "");
  Json list = Json::array();
  for (const auto& node : nodes) list.push_back(as_json(node));
  if (call.has("json")) {
    print_json({{"job", job.id}, {"state", job.state}, {"nodes", list}});
    return kSuccess;
  }
  print_line(nodes.empty() ? text("Job {} is {}, and has no scratch to look at.", job.id, job.state)
                           : text("{:<12} {:<9} {:<11} {:<11} {}", "NODE", "PHASE", "SCRATCH",
                                  "LAST SAVE", "TRANSFER"));
  std::ranges::for_each(nodes, print_node);
  return kSuccess;
}

// No command shows a job's options. They are in the environment that slurmctld saves for a batch
// job, which only root can read, on the controller.
bool saved_as_staged(const std::string& state_dir, const std::string& job) {
  const auto saved = read_file(text("{}/hash.{}/job.{}/environment", state_dir, job.back(), job));
  if (!saved || saved->size() < sizeof(uint32_t)) return false;
  const Environment environment(split(saved->substr(sizeof(uint32_t)), {"\0", 1}));
  Plan plan = decode_plan(environment.get(variable::kPlan)).value_or(Plan{});
  best_effort(apply_environment(plan, environment));
  return plan.scratch;
}

Result<int> status(const Call& call) {
  if (call.has("JOB"))
    return call.has("all") ? wrong_call("--all takes no job") : status_of_job(call);
  const std::vector<HeldNote> notes =
      call.has("all") && geteuid() == 0 ? notes_of_all() : own_notes();
  const std::string state_dir =
      geteuid() == 0 ? TRY(ask_controller_settings()).get("StateSaveLocation") : "";
  Json jobs = Json::array();
  for (const auto& row :
       TRY(ask_queue({"JobID", "ArrayJobID", "JobArrayID", "UserName", "State", "NodeList"},
                     call.has("all") ? Strings{} : Strings{text("--user={}", getuid())}))) {
    if (std::ranges::count(notes, row.at("JobID"), &HeldNote::job) == 0 &&
        (state_dir.empty() || !saved_as_staged(state_dir, row.at("ArrayJobID"))))
      continue;
    if (jobs.empty() && !call.has("json"))
      print_line(text("{:<16} {:<12} {:<11} {}", "STAGED JOB", "USER", "STATE", "NODES"));
    if (!call.has("json"))
      print_line(text("{:<16} {:<12} {:<11} {}", row.at("JobArrayID"), row.at("UserName"),
                      row.at("State"), row.at("NodeList")));
    jobs.push_back({{"job", row.at("JobArrayID")},
                    {"user", row.at("UserName")},
                    {"state", row.at("State")},
                    {"nodes", row.at("NodeList")}});
  }
  const Json held = held_results(notes, !call.has("json"));
  if (call.has("json")) print_json({{"jobs", jobs}, {"held", held}});
  if (!call.has("json") && jobs.empty() && held.empty())
    print_line(call.has("all") ? "No job in the queue is known to be staged."
                               : "You have no staged job that is running, and no held results.");
  return kSuccess;
}

Result<int> tail(const Call& call) {
  const std::string lines = call.has("lines") ? call.get("lines") : "10";
  if (to_integer(lines).value_or(-1) < 0) return wrong_call("--lines takes a number");
  if (call.has("json") && call.has("follow"))
    return wrong_call("--json cannot be combined with --follow");
  const QueuedJob job = TRY(enter_job(call.get("JOB")));
  if (job.state != "RUNNING" || job.nodes.empty())
    return fail("job {} is {}, so it has no scratch to look at", job.id, job.state);
  const std::string node = call.has("node") ? call.get("node") : job.nodes[0];
  if (!has(job.nodes, node)) return fail("job {} does not run on {}", job.id, excerpt(node));
  Command command = peek_at(job, {node}, "/bin/false");
  command.arguments.push_back("--lines=" + lines);
  if (call.has("follow")) command.arguments.emplace_back("-F");
  command.arguments.insert(command.arguments.end(), {"--", call.get("FILE")});
  command.output = call.has("json") ? -1 : STDOUT_FILENO;
  if (call.has("follow"))
    return run_attached(command.arguments, command.environment.value_or(Environment{}));
  const Finished finished = TRY(run_command(command));
  if (finished.status != 0)
    return fail("{}", finished.errors.starts_with("srun: ")
                          ? text("job {} has no scratch on {}", job.id, node)
                          : split(finished.errors + "\n?", "\n")[0]);
  if (call.has("json")) print_json({{"job", job.id}, {"node", node}, {"text", finished.output}});
  return kSuccess;
}

}  // namespace

Subcommand status_command() {
  return {"status",
          "Show how far a running job's staging is, or list your staged jobs and held results",
          "  stagehand status\n  stagehand status 1234",
          {{Kind::optional_operand, "JOB", "A job of yours; any, for root"},
           {Kind::flag, "all", "List every user's staged jobs, and for root their held results"},
           json_flag()},
          status};
}

Subcommand tail_command() {
  return {"tail",
          "Show the end of a file in a running job's scratch",
          "  stagehand tail -f 1234 train.log",
          {{Kind::operand, "JOB", "A job of yours; any, for root"},
           {Kind::operand, "FILE", "Relative to its scratch, or the full path that the job uses"},
           {Kind::flag, "follow", "Go on showing what is added", "", 'f'},
           {Kind::value, "lines", "How many lines; default: 10", "N", 'n'},
           {Kind::value, "node", "Default: the job's first node", "NODE"},
           json_flag()},
          tail};
}

}  // namespace stagehand::cli
