#include "job/variables.hpp"

#include <unistd.h>

#include <algorithm>

#include "plan/placeholders.hpp"
#include "slurm/sent_away.hpp"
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
      .restarts = restarts_of(environment),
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
  if (context.container_use != ContainerUse::as_unstaged) variables.set("TMPDIR", temporary);
  variables.set("SLURM_TMPDIR", temporary);
  variables.set(variable::kScratch, context.layout.scratch);
  variables.set(variable::kOrigin, context.origin);
  variables.set(variable::kWorkspace, workspace.directory().path());
  if (!context.output.empty()) variables.set(variable::kOutput, context.output);
  return variables;
}

void add_variables(Environment& environment, const Environment& more) {
  for (const auto& name : more.names()) {
    environment.set(name, more.get(name));
    if (more.get(name).empty()) environment.unset(name);
  }
}

Environment container_variables(const Workspace& workspace, const Environment& environment) {
  Environment variables;
  const ContainerUse use = workspace.context.container_use.value_or(ContainerUse::binds_scratch);
  const auto is_set = [&](const char* name) { return environment.find(name).has_value(); };
  // A container that was not foreseen does not show $TMPDIR.
  if (use == ContainerUse::unforeseen && std::ranges::none_of(kContainerTmpdirs, is_set)) {
    const std::string given = given_tmpdir(environment);
    for (const char* name :
         {kContainerTmpdirs[0], kContainerTmpdirs[1], variable::kContainerTmpdir})
      variables.set(name, given.empty() ? "/tmp" : given);
  }
  if (use != ContainerUse::binds_scratch) return variables;
  Strings ours;
  for (const auto& path : {workspace.context.layout.scratch, own_cache(workspace.store())}) {
    if (!holds_any(path, {",", "\"", "\n"}) && is_directory(path))
      ours.push_back(text("type=bind,src={0},dst={0}", path));
  }
  Strings mounts = own_container_mounts(environment);
  mounts.insert(mounts.end(), ours.begin(), ours.end());
  variables.set(variable::kBound, join(ours, "\n"));
  variables.set(container_mounts_variable(environment), join(mounts, "\n"));
  return variables;
}

}  // namespace stagehand
