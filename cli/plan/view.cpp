#include "cli/plan/view.hpp"

#include "job/view/faithfulness.hpp"
#include "plan/script.hpp"
#include "stage/in/extent.hpp"
#include "sys/messages.hpp"

namespace stagehand::cli {

Strings plan_view(DryRun& run, const Submission& submission, const Strings& command,
                  const Config& config) {
  const Environment environment = submission.job_environment(Environment::of_process());
  const Hints hints = hints_of(command, environment, run.origin);
  const Situation job{environment, hints, nodes_asked(submission.words).least};
  Context context{.plan = run.plan,
                  .job = "",
                  .node = "",
                  .origin = run.origin,
                  .slurm_files = submission.logs(environment),
                  .environment = environment};
  Strings unstaged;
  for (const auto& prefix : environments_of(context, environment, hints).value_or(Strings{})) {
    const auto faithful = check_environment(prefix, context, job);
    if (faithful) {
      context.layout.environments.push_back(prefix);
      run.remarks.notes.push_back({"environment", text("the environment {} is staged", prefix)});
    } else {
      unstaged.push_back(unstaged_environment(prefix, faithful.error()));
      run.remarks.notes.push_back({"environment", unstaged.back()});
    }
  }
  if (!run.plan.in_place) return unstaged;
  const auto directory = directory_to_copy(context, environment);
  if (!directory) {
    run.remarks.findings.push_back({"origin", directory.error().message});
    return unstaged;
  }
  run.origin = context.origin = *directory;
  const auto measure = [&]() -> Result<CopyExtent> {
    TRY(check_directory(context, job));
    CopyExtent extent = TRY(extent_of(context, context.origin, config.stage, 32));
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

Result<> preview(const PreviewRequest& request) {
  const Submission submission{spell_out(request.options), request.script, TRY(working_directory())};
  DryRun run{TRY(decode_plan(request.plan)), submission.origin(), submission.first_task()};
  const Config config = TRY(load_config(request.config_path));
  for (const auto& line : plan_view(run, submission, request.command, config)) say(line);
  return {};
}

}  // namespace stagehand::cli
