// stagehand gc: retries held results, and clears up after jobs whose epilog never ran.
#include "root/gc.hpp"

#include <unistd.h>

#include "cli/command.hpp"
#include "cli/json.hpp"
#include "cli/this_node.hpp"
#include "slurm/slurm_command.hpp"
#include "sys/messages.hpp"

namespace stagehand::cli {
namespace {

std::optional<ActiveJobs> ask_active() {
  const auto rows = ask_queue({"JobID", "StateCompact"});
  if (!rows) {
    warn(text("only runs from before the last boot are cleared up: {}", rows.error().message));
    return std::nullopt;
  }
  ActiveJobs active;
  for (auto row : *rows) {
    if (row["StateCompact"] != "PD") active.insert(to_integer(row["JobID"]).value_or(0));
  }
  return active;
}

Result<int> gc(const Call& call) {
  if (geteuid() != 0)
    return fail("gc needs root; to get your own held results, run: stagehand recover");
  umask(022);
  const Config config = TRY(call.config());
  Json runs = Json::array();
  bool failed = false;
  for (const auto& node : names_of_this_node()) {
    for (const auto& [run, outcome, problem] : collect(config, node, ask_active)) {
      const Json entry{{"job", run.job},
                       {"node", run.node},
                       {"user", run.identity.user},
                       {"record", run.path},
                       {"outcome", outcome}};
      if (std::find(runs.begin(), runs.end(), entry) != runs.end()) continue;
      runs.push_back(entry);
      if (!problem.empty()) complain(text("job {}: {}", run.job, problem));
      if (!call.has("json") && outcome != "running")
        print_line(text("job {} on {}: {}", run.job, run.node, outcome));
      failed = failed || !problem.empty();
    }
  }
  if (call.has("json")) print_json({{"runs", runs}});
  return failed ? kFailure : kSuccess;
}

}  // namespace

Subcommand gc_command() {
  return {"gc",
          "Retry held results, remove orphaned scratch, trim the cache (on a node, as root)",
          "  stagehand gc",
          {json_flag()},
          gc};
}

}  // namespace stagehand::cli
