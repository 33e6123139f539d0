#include "cli/plan/report.hpp"

#include <algorithm>

#include "cli/command.hpp"
#include "cli/json.hpp"
#include "gpu/software/software.hpp"
#include "sys/units.hpp"

namespace stagehand::cli {
namespace {

constexpr size_t kMostShown = 40;

std::string what_returns(const Plan& plan) {
  if (!plan.results.empty()) return "listed";
  return plan.in_place || (plan.starts_in_scratch() && !plan.no_results) ? "changed" : "nothing";
}

void print_moves(const std::vector<Move>& moves) {
  for (size_t i = 0; i < std::min(moves.size(), kMostShown); ++i) {
    const Move& move = moves[i];
    print_line(text("  {} -> {}{}{}", move.source, move.destination,
                    move.totals ? "  " + describe(*move.totals) : "",
                    move.flags.empty() ? "" : text("  [{}]", join(move.flags, "+"))));
  }
  if (moves.size() > kMostShown) {
    print_line(text("  and {} more, which --json lists", moves.size() - kMostShown));
  }
}

void print_staging(const DryRun& run) {
  const Plan& plan = run.plan;
  print_line(text("Scratch: $STAGE_DIR on each node{}; the job starts in {}",
                  plan.scratch_size == 0 ? "" : ", with room for " + format_size(plan.scratch_size),
                  plan.starts_in_scratch() ? "scratch"
                  : plan.in_place          ? "a copy of the origin, at the same path"
                                           : "the origin"));
  const auto unsized = std::ranges::count_if(run.files.inputs, [](auto& m) { return !m.totals; });
  print_line(text("Inputs: {}{}", describe(run.files.totals),
                  unsized == 0 ? "" : text(", and {} of unknown size", unsized)));
  print_moves(run.files.inputs);
  if (!run.files.cached.empty()) print_line("Read from the node's cache, at their own paths:");
  for (const auto& one : run.files.cached)
    print_line(
        text("  the {} {}  {}", one.flags[0], one.source, describe(one.totals.value_or(Totals{}))));
  const std::string returns = what_returns(plan);
  print_line(text("Returns: {}", returns == "changed"  ? "every new or changed file, to the origin"
                                 : returns == "listed" ? "only what these match when the job ends"
                                 : !run.files.cached.empty()
                                     ? "only what the job writes below those"
                                     : "nothing"));
  print_moves(run.files.results);
  if (!run.files.shown.empty())
    print_line("Not copied, and used where they are: " + join(run.files.shown, ", "));
  if (!plan.excludes.empty() && !plan.in_place)
    print_line("Left out: " + join(plan.excludes, ", "));
  if (plan.checkpoints.empty()) return;
  print_line(text("Checkpoints: {}, saved every {}; {}", join(plan.checkpoints, ", "),
                  format_time(plan.checkpoint_interval()),
                  plan.in_place                ? "they are in the copy"
                  : run.files.restored.empty() ? "none exists yet"
                                               : "the job starts with these"));
  print_moves(run.files.restored);
}

Json as_json(const std::vector<Move>& moves) {
  Json list = Json::array();
  for (const auto& move : moves) {
    list.push_back({{"source", move.source},
                    {"destination", move.destination},
                    {"flags", move.flags},
                    {"files", move.totals ? Json(move.totals->files) : Json()},
                    {"bytes", move.totals ? Json(move.totals->bytes) : Json()}});
  }
  return list;
}

Json as_json(const std::vector<Remark>& remarks) {
  Json list = Json::array();
  for (const auto& remark : remarks) {
    list.push_back({{"kind", remark.kind}, {"message", remark.message}});
  }
  return list;
}

}  // namespace

void print_dry_run(const DryRun& run) {
  const Plan& plan = run.plan;
  print_line("Origin: " + run.origin);
  if (!run.array_task.empty()) print_line(text("Array: task {} is shown", run.array_task));
  if (plan.scratch) {
    print_staging(run);
  } else {
    print_line("Scratch: none, since no --stage-* option is given");
  }
  if (!plan.gpu_archs.empty()) print_line("GPU architecture: " + list_archs(plan.gpu_archs));
  if (plan.gpu_memory > 0) print_line("GPU memory: at least " + format_size(plan.gpu_memory));
  print_line("");
  for (const auto& note : run.remarks.notes) print_line("note: " + note.message);
  for (const auto& finding : run.remarks.findings) print_line("warning: " + finding.message);
  if (run.remarks.findings.empty()) print_line("No problem was found.");
  if (!plan.scratch)
    print_line("To hear what the job reads and leaves idle, run it once with --stage-scratch.");
}

void print_dry_run_as_json(const DryRun& run) {
  const Plan& plan = run.plan;
  const auto task = to_integer(run.array_task);
  print_json({{"origin", run.origin},
              {"array_task", task ? Json(*task) : Json()},
              {"scratch", plan.scratch},
              {"scratch_bytes", plan.scratch_size},
              {"chdir", plan.starts_in_scratch()},
              {"in_place", plan.in_place.has_value()},
              {"not_copied", run.files.shown},
              {"cached", as_json(run.files.cached)},
              {"inputs", as_json(run.files.inputs)},
              {"files", run.files.totals.files},
              {"bytes", run.files.totals.bytes},
              {"returns", what_returns(plan)},
              {"results", as_json(run.files.results)},
              {"excludes", plan.excludes},
              {"checkpoints", plan.checkpoints},
              {"checkpoint_seconds", plan.checkpoint_interval().count()},
              {"restored", as_json(run.files.restored)},
              {"gpu_arch", split(list_archs(plan.gpu_archs), ", ")},
              {"gpu_memory", plan.gpu_memory},
              {"findings", as_json(run.remarks.findings)},
              {"notes", as_json(run.remarks.notes)}});
}

}  // namespace stagehand::cli
