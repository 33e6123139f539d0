#include "spank/user_outer_job.hpp"

#include <unistd.h>

#include <cstdlib>

#include "spank/user_invocation.hpp"
#include "sys/dir.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"

namespace stagehand::spank {
namespace {

// A script may submit its successor in its last minute. The save then goes on behind it, and the
// successor waits for that.
constexpr auto kHandoverPatience = 5s;

Environment& outer_job() {
  static Environment environment;
  return environment;
}

// The environment of the job in whose view this client runs, if others may write in its origin
// meanwhile. It is never destroyed, since Slurm's last hook runs after our destructors.
Environment& view_to_refresh() {
  static auto* const environment = new Environment();
  return *environment;
}

void run_in_job(const Settings& settings, const char* action, const Environment& job) {
  best_effort(run_attached({settings.program, "node", action}, job));
}

}  // namespace

void leave_outer_job(const Environment& environment) {
  for (const auto& name : environment.names()) {
    if (name.starts_with(variable::kPrefix)) unsetenv(name.c_str());
  }
  // srun refuses to work in a job that has inherited one of these, and is given another.
  if (environment.find("SLURM_JOB_ID")) {
    for (const char* name : {"SLURM_MEM_PER_NODE", "SLURM_MEM_PER_CPU", "SLURM_MEM_PER_GPU"})
      unsetenv(name);
  }
  const std::string scratch = environment.get(variable::kScratch);
  if (scratch.empty()) return;
  outer_job() = environment;
  unsetenv("STAGE_ORIGIN");
  const std::string mounts = join(own_container_mounts(environment), "\n");
  if (mounts.empty()) unsetenv(container_mounts_variable(environment));
  if (!mounts.empty()) setenv(container_mounts_variable(environment), mounts.c_str(), 1);
  // A job that began under format 2 has its scratch in these.
  for (const char* name : {"APPTAINER_BINDPATH", "SINGULARITY_BINDPATH"}) {
    Strings binds = split(environment.get(name), ",");
    const Strings ours = split(environment.get(variable::kBound), ",");
    if (std::erase_if(binds, [&](const std::string& bind) { return has(ours, bind); }) == 0)
      continue;
    if (binds.empty()) unsetenv(name);
    if (!binds.empty()) setenv(name, join(binds, ",").c_str(), 1);
  }
  for (const char* name : kContainerTmpdirs) {
    if (environment.find(name) == environment.find(variable::kContainerTmpdir)) unsetenv(name);
  }
  for (const char* name : {"STAGE_DIR", "TMPDIR", "SLURM_TMPDIR"}) {
    if (path_below(scratch, environment.get(name))) unsetenv(name);
  }
  const std::string here = working_directory().value_or("");
  const auto place = path_below(scratch, here);
  if (!place) return;
  pin_script(here);
  const std::string origin = environment.get(variable::kOrigin);
  // The directory would have been there, had the outer job run unstaged.
  const std::string there = Dir::make(join_path(origin, *place)).map(&Dir::path).value_or(origin);
  if (chdir(there.c_str()) == 0) setenv("PWD", there.c_str(), 1);
}

Result<> hand_over_to_new_job(const Settings& settings) {
  const Environment outer = std::exchange(outer_job(), {});
  const std::string workspace = outer.get(variable::kWorkspace);
  const Invocation invocation = workspace.empty() ? Invocation{} : guess_invocation();
  const bool has_view = outer.find(variable::kControl).has_value();
  if (!is_directory(workspace)) return {};
  setenv(variable::kParentMark, return_mark(outer.get(variable::kOrigin), workspace).c_str(), 1);
  if (!has_view && invocation.starts_after(outer.get("SLURM_JOB_ID"))) return {};
  setenv(variable::kParent, outer.get("SLURM_JOB_ID").c_str(), 1);
  const auto hand_over = [&] { run_in_job(settings, "handover", outer); };
  // The new job may well be unstaged, and would then not wait.
  if (has_view) hand_over();
  if (!has_view) run_detached(hand_over, kHandoverPatience);
  if (has_view && invocation.waits) view_to_refresh() = outer;
  return {};
}

void prepare_step(const Settings& settings) {
  Environment job = Environment::of_process();
  if (!job.find(variable::kControl)) return;
  const Invocation invocation = guess_invocation();
  if (invocation.slurm_opens_files) {
    run_in_job(settings, "save", job);
    view_to_refresh() = job;
  } else if (const std::string directory = real_path(invocation.directory).value_or("");
             !path_below(job.get(variable::kOrigin), directory).value_or("").empty()) {
    job.set(variable::kDirectory, directory);
    run_in_job(settings, "directory", job);
  }
}

void client_exit(const Settings& settings) {
  const Environment job = std::exchange(view_to_refresh(), {});
  if (job.find(variable::kControl)) run_in_job(settings, "refresh", job);
}

}  // namespace stagehand::spank
