#include "job/variables.hpp"

#include <unistd.h>

#include "plan/placeholders.hpp"
#include "stage/source.hpp"
#include "store/cache_entry.hpp"
#include "store/task_request.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

std::string file_behind(int descriptor) {
  const std::string path = real_path(text("/proc/self/fd/{}", descriptor)).value_or("");
  return is_regular_file(path) ? path : "";
}

void remember(Context& context, std::string_view pattern, const Environment& environment) {
  for (const auto& name : placeholder_variables(pattern)) {
    if (auto value = environment.find(name)) context.environment.set(name, std::move(*value));
  }
}

}  // namespace

Context gather_context(const Plan& plan, const Run& run, std::string origin,
                       const Environment& environment) {
  Context context{
      .plan = plan.staging_only(),
      .job = std::to_string(run.job),
      .node = run.node,
      .origin = std::move(origin),
      .layout = Layout::of(plan, run.scratch_owner()),
      .started = run.created,
      .restarts = to_integer(environment.get("SLURM_RESTART_COUNT")).value_or(0),
      .umask = umask(0),
      .asked = plan.scratch,
      .output = environment.find(variable::kOutput).value_or(file_behind(STDERR_FILENO))};
  umask(context.umask);
  context.format = kRecordsFormat;
  for (const auto& file :
       {context.output, file_behind(STDOUT_FILENO), file_behind(STDERR_FILENO)}) {
    if (!file.empty()) add_once(context.slurm_files, file);
  }
  return context;
}

void remember_variables(Context& context, const std::vector<Spec>& specs,
                        const Environment& environment) {
  remember(context, "~/%j%A%a%x%u%N", environment);  // for scratch.rescue_dir
  remember(context, "$SLURM_JOB_ACCOUNT $SLURM_JOB_PARTITION", environment);  // for recover
  for (const auto& pattern : context.plan.checkpoints) remember(context, pattern, environment);
  for (const auto& pattern : context.plan.excludes) remember(context, pattern, environment);
  for (const auto& spec : specs) {
    remember(context, spec.source, environment);
    remember(context, spec.destination, environment);
  }
  // Keys are stored only for a job that needs them.
  for (const auto* list : {&specs, &std::as_const(context.plan.inputs)}) {
    for (const auto& spec : *list) {
      for (const auto* end : {&spec.source, &spec.destination}) {
        source_at(address_of(fill_placeholders(*end, environment).value_or("")))
            .keep_variables(environment, context.environment);
      }
    }
  }
}

std::string given_tmpdir(const Environment& environment) {
  const std::string scratch = environment.get(variable::kScratch);
  const bool is_ours = !scratch.empty() && path_below(scratch, environment.get("TMPDIR"));
  return environment.get(is_ours ? variable::kTmpdir : "TMPDIR");
}

Environment job_variables(const Workspace& workspace) {
  const Context& context = workspace.context;
  const std::string temporary = join_path(context.layout.scratch, context.layout.temporary);
  Environment variables;
  variables.set("STAGE_DIR", context.layout.is_in_place() ? temporary : context.layout.scratch);
  variables.set("STAGE_ORIGIN", context.origin);
  variables.set("TMPDIR", temporary);
  variables.set("SLURM_TMPDIR", temporary);
  variables.set(variable::kScratch, context.layout.scratch);
  variables.set(variable::kOrigin, context.origin);
  variables.set(variable::kWorkspace, workspace.directory().path());
  if (!context.output.empty()) variables.set(variable::kOutput, context.output);
  return variables;
}

void add_variables(Environment& environment, const Environment& more) {
  for (const auto& name : more.names()) environment.set(name, more.get(name));
}

Environment container_variables(const Workspace& workspace, const Environment& environment) {
  Strings ours{workspace.context.layout.scratch, own_cache(workspace.store())};
  std::erase_if(ours, [](const std::string& path) {
    return holds_any(path, {",", ":"}) || !is_directory(path);
  });
  Strings binds = own_binds(environment);
  binds.insert(binds.end(), ours.begin(), ours.end());
  Environment variables;
  variables.set(variable::kBound, join(ours, ","));
  for (const char* name : {kContainerBinds, "SINGULARITY_BINDPATH"})
    variables.set(name, join(binds, ","));
  return variables;
}

}  // namespace stagehand
