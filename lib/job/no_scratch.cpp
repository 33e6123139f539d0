#include "job/no_scratch.hpp"

#include <unistd.h>

#include "job/lifecycle.hpp"
#include "job/variables.hpp"
#include "store/phase.hpp"
#include "sys/path.hpp"
#include "sys/remove_tree.hpp"

namespace stagehand {

bool can_do_without_scratch(const TaskRequest& request, const Role& role, const Plan& plan,
                            const Error& failure) {
  if (plan.needs_scratch() || role.span == Role::Span::command) return false;
  if (request.run.empty()) return request.no_scratch.has_value();
  // Once a command may be working in a copy, all must.
  const auto state = read_run_state(request.run);
  return is_disk_fault(failure) && (state ? !has_started(state->phase) : request.is_batch);
}

void clean_up_without_scratch(const Environment& variables) {
  if (!variables.find(variable::kUnstaged)) return;
  const std::string own = variables.get("STAGE_DIR");
  if (const auto parent = Dir::open(std::string(parent_path(own))))
    best_effort(remove_tree(*parent, std::string(base_name(own))));
}

Environment go_without_scratch(const TaskRequest& request, const Plan& plan,
                               const std::string& directory) {
  const Environment& environment = request.environment;
  Environment variables;
  for (const char* name : {variable::kScratch, variable::kWorkspace, variable::kControl})
    variables.set(name, "");
  variables.set(variable::kUnstaged, "1");
  Plan rest;
  rest.gpu_archs = plan.gpu_archs;
  rest.gpu_memory = plan.gpu_memory;
  rest.gpu_check = plan.gpu_check;
  variables.set(variable::kPlan, encode_plan(rest).value_or(""));
  variables.set("TMPDIR", given_tmpdir(environment));
  variables.set("STAGE_ORIGIN", environment.find(variable::kOrigin).value_or(directory));
  // A script may say "rm -r $STAGE_DIR/*", so that is never empty, and never leads to others'
  // files.
  std::string own;
  for (const auto& place :
       {variables.get("TMPDIR"), std::string("/tmp"), std::string("/dev/shm")}) {
    if (!place.starts_with('/')) continue;
    own = join_path(place, text("stagehand-{}.{}", environment.get("SLURM_JOB_ID"), request.node));
    if (mkdir(own.c_str(), 0700) == 0) break;
    // The tasks of a step share one. A batch script's is deleted afterwards, so it must be new.
    const FileInfo info = info_of(own, Links::keep).value_or(FileInfo{});
    if (!request.is_batch && info.is_directory() && info.owner == geteuid() &&
        info.permissions() == 0700)
      break;
    own += "." + random_token();
    if (mkdir(own.c_str(), 0700) == 0) break;
  }
  for (const char* name : {"STAGE_DIR", "SLURM_TMPDIR"}) variables.set(name, own);
  return variables;
}

}  // namespace stagehand
