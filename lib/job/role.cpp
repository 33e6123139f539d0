#include "job/role.hpp"

#include <algorithm>

#include "store/requests.hpp"
#include "store/run.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

Role::Kind kind_of(const TaskRequest& request, Launcher launcher) {
  if (launcher == Launcher::shell) return Role::Kind::owner;
  if (launcher == Launcher::root) return Role::Kind::contained;
  if (request.environment.find(variable::kPeek)) return Role::Kind::observer;
  if (request.environment.find(variable::kAgent)) return Role::Kind::agent;
  return request.owns ? Role::Kind::owner : Role::Kind::joiner;
}

int64_t nodes_of(const Environment& environment, Role::Span span) {
  const auto count = [&](const char* name) {
    return to_integer(environment.get(name)).value_or(1);
  };
  if (span == Role::Span::job)
    return std::max(count("SLURM_JOB_NUM_NODES"), count("SLURM_HET_SIZE"));
  return count(environment.find("SLURM_STEP_NUM_NODES") ? "SLURM_STEP_NUM_NODES"
                                                        : "SLURM_JOB_NUM_NODES");
}

}  // namespace

std::optional<std::string> Role::place_in(const std::string& run_origin) const {
  return place ? place : std::optional<std::string>(path_below(run_origin, directory));
}

Role role_of(const TaskRequest& request, Launcher launcher, const std::string& directory) {
  Role role{.kind = kind_of(request, launcher),
            .span = request.owner == kWholeJob ? Role::Span::job : Role::Span::step,
            .is_first = request.local_task == 0,
            .directory = directory,
            .origin = directory};
  if (launcher == Launcher::shell) role.span = Role::Span::command;
  const Environment& environment = request.environment;
  role.nodes = nodes_of(environment, role.span);
  role.speaks = request.is_batch || (!environment.find(variable::kScratch) &&
                                     to_integer(environment.get("SLURM_NODEID")).value_or(0) == 0);
  // Neither is a step of the job whose variables it may have inherited.
  if (request.is_batch || launcher == Launcher::shell) return role;

  if (const std::string scratch = environment.get(variable::kScratch); !scratch.empty()) {
    role.caller = Role::Caller::other_scratch;
    role.place = path_below(scratch, directory);
  }
  if (environment.get(variable::kWorkspace) == join_path(request.run, kWorkName))
    role.caller = Role::Caller::this_scratch;
  // A step with options of its own stages the directory that it was called in.
  const bool has_own_origin = role.owns() && role.span == Role::Span::step && !role.place;
  if (const std::string origin = environment.get(variable::kOrigin);
      origin.starts_with('/') && !has_own_origin)
    role.origin = origin;
  return role;
}

}  // namespace stagehand
