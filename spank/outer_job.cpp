#include "spank/outer_job.hpp"

#include <unistd.h>

#include <cstdlib>

#include "spank/invocation.hpp"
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

}  // namespace

void leave_outer_job(const Environment& environment) {
  for (const auto& name : environment.names()) {
    if (name.starts_with(variable::kPrefix)) unsetenv(name.c_str());
  }
  const std::string scratch = environment.get(variable::kScratch);
  if (scratch.empty()) return;
  outer_job() = environment;
  unsetenv("STAGE_ORIGIN");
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
  if (!is_directory(workspace) || invocation.starts_after(outer.get("SLURM_JOB_ID"))) return {};
  setenv(variable::kParent, outer.get("SLURM_JOB_ID").c_str(), 1);
  setenv(variable::kParentMark, return_mark(outer.get(variable::kOrigin), workspace).c_str(), 1);
  const Strings command{settings.program, "node", "handover"};
  run_detached([&] { best_effort(run_attached(command, outer)); }, kHandoverPatience);
  return {};
}

}  // namespace stagehand::spank
