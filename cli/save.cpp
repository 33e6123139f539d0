// stagehand save: has a running job deliver its results so far.
#include "cli/command.hpp"
#include "cli/json.hpp"
#include "cli/running_job.hpp"
#include "job/peek.hpp"
#include "sys/messages.hpp"

namespace stagehand::cli {
namespace {

Result<int> save(const Call& call) {
  const QueuedJob job = TRY(enter_job(call.get("JOB")));
  if (job.state != "RUNNING")
    return fail("job {} is {}, so it has nothing to save", job.id, job.state);
  Command command = peek_at(job, job.nodes, "/bin/true");
  command.arguments.emplace_back(kSaveWord);
  command.limit = 7 * 24h;
  const auto saves = answers_in<NodeSave>(TRY(output_of(command)));
  if (saves.empty())
    return fail("job {} has no scratch, so its files are where it wrote them", job.id);
  Json nodes = Json::array();
  bool has_failed = false;
  for (const auto& [node, files, bytes, problem] : saves) {
    nodes.push_back({{"node", node}, {"files", files}, {"bytes", bytes}, {"problem", problem}});
    has_failed = has_failed || !problem.empty();
    if (!problem.empty()) complain(text("{}: {}", node, problem));
    if (!call.has("json") && (problem.empty() || files > 0))
      print_line(text("Saved {} ({}) from {}.", count_of(files, "new or changed file"),
                      format_size(bytes), node));
  }
  if (call.has("json")) print_json({{"job", job.id}, {"nodes", nodes}});
  return has_failed ? kFailure : kSuccess;
}

}  // namespace

Subcommand save_command() {
  return {"save",
          "Have a running job return its checkpoints and results so far",
          "  stagehand save 1234",
          {{Parameter::Kind::operand, "JOB", "A job of yours"}, json_flag()},
          save};
}

}  // namespace stagehand::cli
