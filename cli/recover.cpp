// stagehand recover: lists held results, or fetches them with a small job on their node.
#include <unistd.h>

#include "cli/command.hpp"
#include "cli/held_list.hpp"
#include "cli/interrupt.hpp"
#include "cli/json.hpp"
#include "gpu/node/cluster.hpp"
#include "job/held_notes.hpp"
#include "job/recovery.hpp"
#include "slurm/slurm_command.hpp"
#include "store/stores.hpp"
#include "sys/messages.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"

namespace stagehand::cli {
namespace {

constexpr int kNothingHeld = 3;  // between the two halves of this command

int list_held(const Call& call) {
  const Json held = held_results(own_notes(), !call.has("json"));
  if (call.has("json")) {
    print_json({{"held", held}});
  } else if (held.empty()) {
    print_line(
        "There is no record of held results. If a job's output names a node, run: stagehand "
        "recover JOBID --node NODE");
  }
  return kSuccess;
}

// On the node.
int deliver_here(const Config& config, uint32_t job, const std::string& directory) {
  const std::string node = node_name(Environment::of_process());
  Strings stores = stores_of(config, node);
  stores.push_back(own_store());
  std::optional<HeldNote> away;
  for (const auto& note : own_notes()) {
    if (to_integer(note.job) != job || note.node != node || note.removal) continue;
    stores.push_back(note.store());
    if (!is_directory(note.store())) away = note;
  }
  Strings distinct;
  for (const auto& store : stores) add_once(distinct, real_path(store).value_or(store));
  const Recovered recovered =
      recover({job, node, distinct, directory, config, catch_interruptions()});
  if (recovered == Recovered::nothing_held && !away) return kNothingHeld;
  if (recovered == Recovered::nothing_held) {
    complain(
        text("{} held the results in {}, which is not there now; ask an admin whether its disk is "
             "mounted, or delete {} to forget them",
             node, away->store(), away->file));
  }
  return recovered == Recovered::all ? kSuccess : kFailure;
}

// The notes may have been lost to the same full quota as the results.
Result<std::vector<HeldNote>> places_to_look(const Call& call, const std::string& job) {
  std::vector<HeldNote> notes = own_notes();
  std::erase_if(notes, [&](const HeldNote& note) {
    return note.job != job || (call.has("node") && !has(call.all("node"), note.node));
  });
  Strings nodes = call.all("node");
  if (notes.empty() && nodes.empty()) {
    auto list = ask_slurm({"squeue", "--noheader", "--states=all", "--jobs=" + job, "--format=%N"});
    if (!list || list->empty())
      list = ask_slurm({"sacct", "-nPX", "--jobs=" + job, "--format=NodeList"});
    if (!list || list->empty()) {
      return fail("cannot find out where job {} ran; give the node from its output with --node",
                  job);
    }
    nodes = TRY(ask_slurm({"scontrol", "show", "hostnames", list->back()}));
  }
  for (const auto& node : nodes) {
    if (std::ranges::count(notes, node, &HeldNote::node) == 0) notes.push_back({"", job, node});
  }
  return notes;
}

Result<int> fetch_from(const HeldNote& note, const Call& call, const Config& config,
                       const std::string& directory) {
  const Environment own = Environment::of_process();
  const bool is_standalone = path_below(own_store(), note.path).has_value();
  if (note.node == node_name(own) && (!own.find("SLURM_JOB_ID") || is_standalone)) {
    const int status = deliver_here(config, to_integer(note.job).value_or(0), directory);
    if (status != kNothingHeld || is_standalone) return status;
  }
  Strings options{slurm_program("srun"),
                  "--nodelist=" + note.node,
                  "--nodes=1",
                  "--ntasks=1",
                  "--mem=512M",
                  "--chdir=/",
                  "--job-name=recover-" + note.job};
  std::string partition = note.partition;
  if (partition.empty()) partition = join(TRY(ask_cluster()).nodes[note.node].partitions, ",");
  if (partition.empty()) return fail("the cluster has no node {}", excerpt(note.node));
  options.push_back("--partition=" + partition);
  if (!note.account.empty()) options.push_back("--account=" + note.account);
  for (const auto& option : call.all("SRUN_OPTION")) options.push_back(option);

  Environment environment = environment_outside_jobs();
  environment.set("STAGEHAND_CONFIG", real_path(config.path).value_or(config.path));
  // A site's policy may want a GPU for any job on that node.
  const auto accepts = [&](const Strings& more) {
    Strings trial = options;
    trial.insert(trial.end(), more.begin(), more.end());
    return output_of({trial, environment}).has_value();
  };
  if (!accepts({"--test-only", "true"}) && accepts({"--gres=gpu:1", "--test-only", "true"})) {
    options.emplace_back("--gres=gpu:1");
  }
  const std::string self = TRY(real_path("/proc/self/exe"));
  options.insert(options.end(), {self, "recover", "--here", note.job});
  if (!directory.empty()) options.push_back("--to=" + directory);
  say(text("starting a small job on {} to fetch the results of job {}", note.node, note.job));
  return run_attached(options, environment);
}

Result<int> recover_job(const Call& call) {
  if (!call.has("JOBID")) {
    return call.has("to") || call.has("node") ? wrong_call("--to and --node need a JOBID")
                                              : list_held(call);
  }
  const std::string job = call.get("JOBID");
  if (to_integer(job).value_or(0) <= 0) {
    return wrong_call(text("{} is not a job id; use the number in the job's output", excerpt(job)));
  }
  const Config config = TRY(call.config());
  const std::string directory =
      call.has("to") ? tidy_path(join_path(TRY(working_directory()), call.get("to"))) : "";
  if (call.has("here")) {
    const int status = deliver_here(config, to_integer(job).value_or(0), directory);
    if (status == kNothingHeld)
      say(text("{} holds no results of yours from job {}", node_name(Environment::of_process()),
               job));
    return status;
  }
  Json nodes = Json::array();
  int status = kNothingHeld;
  Strings visited;
  for (const auto& note : TRY(places_to_look(call, job))) {
    if (note.removal) complain(*note.removal);
    const bool is_there = !note.removal && !has(visited, note.node);
    const int fetched = is_there ? TRY(fetch_from(note, call, config, directory)) : kNothingHeld;
    if (is_there) visited.push_back(note.node);
    if (fetched == kNothingHeld && status != kFailure && !note.file.empty())
      unlink(note.file.c_str());
    if (fetched != kNothingHeld)
      status = fetched == kSuccess && status != kFailure ? kSuccess : kFailure;
    nodes.push_back({{"node", note.node}, {"recovered", fetched == kSuccess}});
  }
  if (call.has("json")) print_json({{"job", job}, {"nodes", nodes}});
  return status == kSuccess ? kSuccess : kFailure;
}

}  // namespace

Subcommand recover_command() {
  using Kind = Parameter::Kind;
  return {
      "recover",
      "List results that are held on nodes, or fetch those of one job",
      "  stagehand recover\n"
      "  stagehand recover 1234 --to /projects/lab/rescued\n"
      "  stagehand recover 1234 --node gpu07 -- --qos=debug",
      {{Kind::optional_operand, "JOBID", "The job whose results to deliver"},
       {Kind::operands, "SRUN_OPTION", "After --, more options for the job that fetches them"},
       {Kind::value, "to", "Put them here, and not where they were meant to go", "DIR"},
       {Kind::value, "node", "The node that holds them, if stagehand has no record of it", "NODE"},
       {Kind::flag, "here", "The results are on this node, so start no job"},
       json_flag()},
      recover_job};
}

}  // namespace stagehand::cli
