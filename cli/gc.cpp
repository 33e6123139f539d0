// stagehand gc: retries held results, and clears up after jobs whose epilog never ran.

#include <unistd.h>

#include "cli/command.hpp"
#include "cli/json.hpp"
#include "cli/this_node.hpp"
#include "slurm/plugstack.hpp"
#include "sys/dir.hpp"
#include "sys/messages.hpp"

namespace stagehand::cli {
namespace {

Result<int> gc(const Call& call) {
  if (geteuid() != 0)
    return fail("gc needs root; to get your own held results, run: stagehand recover");
  // systemd passes on no $SLURM_CONF.
  if (const Environment ours = Environment::of_process();
      !is_regular_file(call.config_path()) && plugstack_lines(ours).empty()) {
    return fail(
        "there is no {}, and no line for the plugin in {}; set SLURM_CONF or STAGEHAND_CONFIG, for "
        "the timer in /etc/default/slurmd or /etc/sysconfig/slurmd",
        call.config_path(), plugstack_path(ours));
  }
  // A slip in the file is reported, and the node goes on with its last good settings.
  const auto config = call.config();
  if (!config && !is_regular_file(call.config_path())) return Failure(config.error());
  if (!config) complain(config.error().message);
  const GcReply reply =
      TRY(ask_to_collect({config ? config->path : call.config_path(), TRY(own_programs()),
                          names_of_this_node(), call.has("dry-run")}));
  for (const auto& warning : reply.warnings) warn(warning);
  Json runs = Json::array();
  bool failed = !config;
  for (const auto& [record, job, node, user, outcome, problem] : reply.runs) {
    runs.push_back(
        {{"job", job}, {"node", node}, {"user", user}, {"record", record}, {"outcome", outcome}});
    if (!problem.empty()) complain(text("job {}: {}", job, problem));
    if (!call.has("json") && outcome != "running")
      print_line(text("job {} on {}: {}", job, node, outcome));
    failed = failed || !problem.empty();
  }
  for (const auto& entry : call.has("dry-run") && !call.has("json") ? reply.evictions : Strings{})
    print_line(text("the cache entry {}: would be removed", entry));
  if (call.has("json")) print_json({{"runs", runs}, {"cache", reply.evictions}});
  return failed ? kFailure : kSuccess;
}

}  // namespace

Subcommand gc_command() {
  return {"gc",
          "Retry held results, remove orphaned scratch, trim the cache (on a node, as root)",
          "  stagehand gc\n  stagehand gc --dry-run",
          {{Parameter::Kind::flag, "dry-run", "Only show what would go"}, json_flag()},
          gc};
}

}  // namespace stagehand::cli
