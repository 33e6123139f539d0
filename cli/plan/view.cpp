#include "cli/plan/view.hpp"

#include "job/view/faithfulness.hpp"
#include "plan/script.hpp"
#include "stage/in/cached_path.hpp"
#include "stage/in/extent.hpp"
#include "sys/messages.hpp"

namespace stagehand::cli {

Strings plan_view(DryRun& run, const Submission& submission, const Strings& command,
                  const Config& config) {
  const Environment environment = submission.job_environment(Environment::of_process());
  const Hints hints = hints_of(command, environment, run.origin);
  const Situation job{environment,  hints,
                      config.stage, nodes_asked(submission.words).least,
                      {},           check_plugin_order(Environment::of_process())};
  Context context{.plan = run.plan,
                  .job = "",
                  .node = "",
                  .origin = run.origin,
                  .slurm_files = submission.logs(environment),
                  .environment = environment};
  const auto directory = run.plan.in_place ? directory_to_copy(context, environment) : run.origin;
  if (!directory) run.remarks.findings.push_back({"origin", directory.error().message});
  const auto chosen = choose_cached(context, directory.value_or(run.origin), job);
  if (!chosen) run.remarks.findings.push_back({"data", chosen.error().message});
  const CacheChoice choice = chosen.value_or(CacheChoice{});
  for (const auto& cached : choice.cached)
    run.files.cached.push_back({cached.path, cached.path, {to_field(cached.kind)}});
  Strings unstaged = choice.refusals;
  for (const auto& line : unstaged) {
    if (line.starts_with("the environment")) run.remarks.notes.push_back({"environment", line});
    if (!line.starts_with("the environment")) run.remarks.findings.push_back({"data", line});
  }
  if (!run.plan.in_place || !directory) return unstaged;
  run.origin = context.origin = *directory;
  const auto measure = [&]() -> Result<CopyExtent> {
    TRY(check_directory(context, job));
    CopyExtent extent = TRY(extent_of(context, context.origin, choice.apart, config.stage, 32));
    TRY(check_passthroughs(context, extent, hints));
    return extent;
  };
  const auto extent = measure();
  if (!extent) {
    unstaged.push_back("the job would run unstaged: " + extent.error().message);
    run.remarks.findings.push_back({"unstaged", unstaged.back()});
    return unstaged;
  }
  run.files.totals = extent->listing.totals();
  run.files.inputs.push_back({".", context.origin, {}, run.files.totals});
  for (const auto& shown : extent->passthroughs) run.files.shown.push_back(shown.name);
  return unstaged;
}

void measure_cached(DryRun& run) {
  std::erase_if(run.files.cached, [&](Move& one) {
    CachedPath wanted{.path = one.source, .is_file = is_regular_file(one.source)};
    best_effort(from_field(one.flags[0], wanted.kind));
    const auto source = list_cached_path(wanted, {}, 32, UINT64_MAX, Access::as_given);
    if (source) one.totals = source->listing.totals();
    if (!source)
      run.remarks.findings.push_back({one.flags[0], unstaged_line(wanted, source.error())});
    return !source;
  });
}

Result<> preview(const PreviewRequest& request) {
  const Submission submission{spell_out(request.options), request.script, TRY(working_directory())};
  DryRun run{TRY(decode_plan(request.plan)), submission.origin(), submission.first_task()};
  const Config config = TRY(load_config(request.config_path));
  for (const auto& line : plan_view(run, submission, request.command, config)) say(line);
  return {};
}

}  // namespace stagehand::cli
