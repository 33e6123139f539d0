#include "cli/plan/view.hpp"

#include "gpu/software/survey.hpp"
#include "job/view/faithfulness.hpp"
#include "stage/in/extent.hpp"

namespace stagehand::cli {

void plan_view(DryRun& run, const std::string& script, int64_t nodes, const Config& config,
               const Environment& environment) {
  const Habits habits =
      habits_of(script.empty() ? Strings{} : Strings{script}, environment, run.origin);
  const Situation job{environment, habits, nodes};
  Context context{
      .plan = run.plan, .job = "", .node = "", .origin = run.origin, .environment = environment};
  const auto remark = [&](std::string kind, std::string message) {
    run.remarks.notes.push_back({std::move(kind), std::move(message)});
  };
  for (const auto& prefix : environments_of(context, environment, habits).value_or(Strings{})) {
    const auto faithful = check_environment(prefix, context, job);
    if (faithful) context.layout.environments.push_back(prefix);
    remark("environment", faithful ? text("the environment {} is staged", prefix)
                                   : unstaged_environment(prefix, faithful.error()));
  }
  if (!run.plan.in_place) return;
  const auto directory = directory_to_copy(context, environment);
  if (!directory) return run.remarks.findings.push_back({"origin", directory.error().message});
  run.origin = context.origin = *directory;
  const auto extent = check_directory(context.origin, job).and_then([&] {
    return extent_of(context, context.origin, config.stage, 32);
  });
  if (!extent)
    return run.remarks.findings.push_back(
        {"unstaged", "the job would run unstaged: " + extent.error().message});
  run.files.totals = extent->listing.totals();
  run.files.inputs.push_back({".", context.origin, {}, run.files.totals});
  for (const auto& shown : extent->shown) run.files.shown.push_back(shown.name);
}

}  // namespace stagehand::cli
