#include "job/view/faithfulness.hpp"

#include <unistd.h>

#include <algorithm>
#include <map>

#include "plan/data_paths.hpp"
#include "plan/glob.hpp"
#include "plan/placeholders.hpp"
#include "script/python_environment.hpp"
#include "slurm/plugstack.hpp"
#include "store/mount_point.hpp"
#include "store/task_request.hpp"
#include "store/view.hpp"
#include "sys/file_system.hpp"
#include "sys/path.hpp"

namespace stagehand {

namespace {

FileSystem file_system_at(const std::string& path) {
  return Dir::open(path).and_then(file_system_of).value_or(FileSystem{});
}

Result<std::string> filled(const std::string& typed, const Environment& environment) {
  return unescape_pattern(TRY(fill_placeholders(typed, environment)));
}

bool shares_directory_with_array(const Context& context, const Environment& environment) {
  const bool has_siblings =
      to_integer(environment.get("SLURM_ARRAY_TASK_COUNT")) > 1 &&
      environment.find("SLURM_ARRAY_JOB_ID") != environment.find(variable::kParentArray);
  if (!has_siblings && !environment.find("PBS_ARRAY_INDEX")) return false;
  Environment sibling = environment;
  for (const char* name :
       {"SLURM_ARRAY_TASK_ID", "PBS_ARRAY_INDEX", "SLURM_JOB_ID", "SLURM_JOBID"}) {
    if (environment.find(name)) sibling.set(name, environment.get(name) + "1");
  }
  const std::string typed = context.plan.in_place.value_or("");
  return normal_path(filled(typed, environment).value_or("")) ==
         normal_path(filled(typed, sibling).value_or(""));
}

Result<> check_place(const std::string& path, const Situation& job) {
  // Programs of all kinds, in other jobs too, keep their state in there.
  for (const auto& home :
       {job.environment.get("HOME"), account_of(geteuid()).value_or(Account{}).home}) {
    if (home.starts_with('/') && path_below(path, resolved_path(home)))
      return fail("{} is your home directory, or contains it", path);
    if (home.starts_with('/') && job.hints.binds_home && path_below(resolved_path(home), path))
      return fail("enroot cannot show a home directory that has a mount in it, such as {}", path);
  }
  const bool is_own = info_of(path).value_or(FileInfo{}).owner == geteuid();
  TRY(open_mount_point(path, is_own ? Strings{} : real_paths(job.settings.all_shared())));
  for (const auto& own : job.own_directories) {
    if (path_below(path, own)) return fail("{} holds the node's scratch", path);
    if (file_system_at(own).forbids_programs)
      return fail("this node runs no programs from {}", own);
  }
  return {};
}

// By the plan, and else by the script.
Result<Strings> environments_of(const Context& context, const Environment& environment,
                                const Hints& hints) {
  if (!context.plan.environments) return Strings{};
  if (const auto found = environment.find(variable::kEnvironments))
    return TRY(Fields::decode(*found, "a list")).all("path");
  Strings named;
  for (const auto& typed : context.plan.environments.value_or(Strings{})) {
    const std::string name = TRY(filled(typed, environment));
    const std::string path = join_path(context.origin, name);
    const std::string known = is_directory(path) ? "" : find_conda_environment(name, environment);
    named.push_back(known.empty() ? path : known);
  }
  Strings all;
  for (const auto& path : named.empty() ? hints.environments : named)
    add_once(all, resolved_path(path));
  std::ranges::sort(all);
  return all;
}

}  // namespace

Result<> check_cached(const CachedPath& wanted, const Strings& working, const Strings& environments,
                      const Situation& job) {
  TRY(info_of(wanted.path));
  if (wanted.kind == CachedPath::Kind::environment && !is_python_environment(wanted.path))
    return fail("it is not a conda environment or a venv");
  const auto is_inside = [&](const std::string& path) {
    return path_below(wanted.path, path).has_value();
  };
  if (job.hints.installs && (std::ranges::any_of(environments, is_inside) ||
                             std::ranges::any_of(job.hints.environments, is_inside)))
    return fail("the job installs packages");
  if (std::ranges::any_of(job.hints.striped, is_inside))
    return fail("the script sets or reads its striping");
  if (job.hints.replaces(wanted.path)) return fail("the script removes or rebuilds it");
  if (std::ranges::any_of(working, is_inside)) return fail("the job works inside it");
  TRY(check_place(wanted.path, job));
  return job.mounting;
}

Result<> check_plugin_order(const Environment& environment) {
  if (const auto plugin = earlier_container_plugin(environment))
    return fail("{} comes first in plugstack.conf, so a step in its container would not see a copy",
                base_name(*plugin));
  return {};
}

Result<> check_directory(const Context& context, const Situation& job) {
  const std::string& path = context.origin;
  if (job.nodes > 1) return fail("it has {} nodes, which could not share one copy", job.nodes);
  if (shares_directory_with_array(context, job.environment))
    return fail("the tasks of its array all work in {}; give each its own, as in --stage=run%a",
                path);
  if (TRY(info_of(path)).owner != geteuid()) return fail("{} belongs to someone else", path);
  TRY(check_place(path, job));
  if (access(path.c_str(), W_OK) != 0) return cannot("write in", path);
  if (!job.hints.company.empty())
    return fail("its script {}, so others may work in {} too", job.hints.company, path);
  if (std::ranges::any_of(job.hints.striped, [&](const std::string& one) {
        return one.empty() || path_below(path, one);
      }))
    return fail("its script sets or reads striping, which only the file server has");
  if (job.hints.replaces(path)) return fail("its script moves or removes {}", path);
  for (const auto& log : context.slurm_files) {
    if (path_below(path, log) && job.hints.names(log))
      return fail("its script names {}, which Slurm writes in the real directory", base_name(log));
  }
  return job.mounting;
}

// A mount point cannot be removed or renamed.
Result<> check_passthroughs(const Context& context, const CopyExtent& extent, const Hints& hints) {
  for (const auto& real : extent.passthroughs) {
    if (hints.replaces(join_path(context.origin, real.name)))
      return fail("its script moves or removes {}, which would not be in the copy", real.name);
  }
  return {};
}

Result<CacheChoice> choose_cached(const Context& context, const std::string& directory,
                                  const Situation& job) {
  CacheChoice choice;
  choice.environments = TRY(environments_of(context, job.environment, job.hints));
  std::map<std::string, CachedPath::Kind> named;
  for (const auto& path : choice.environments) named[path] = CachedPath::Kind::environment;
  for (const auto& path : TRY(data_paths(context.plan, job.environment, context.origin)))
    named[resolved_path(path)] = CachedPath::Kind::data;
  size_t beyond_limit = 0;
  for (const auto& [path, kind] : named) {
    const CachedPath wanted{path, kind, is_regular_file(path)};
    if (info_of(path) && !job.hints.replaces(path)) choice.apart.push_back(path);
    if (choice.cached.size() + 1 >= kMostMounts) {
      ++beyond_limit;
    } else if (const auto faithful =
                   check_cached(wanted, {context.origin, directory}, choice.environments, job)) {
      choice.cached.push_back(wanted);
    } else {
      choice.refusals.push_back(unstaged_line(wanted, faithful.error()));
    }
  }
  if (beyond_limit > 0)
    choice.refusals.push_back(text(
        "a job can cache {} paths, so it reads the last {} where they are; name their directory",
        kMostMounts - 1, beyond_limit));
  return choice;
}

std::string unstaged_line(const CachedPath& wanted, const Error& why) {
  return text("the {} {} is not staged: {}", to_field(wanted.kind), wanted.path, why.message);
}

Result<std::string> directory_to_copy(const Context& context, const Environment& environment) {
  const auto named = real_path(
      join_path(context.origin, TRY(filled(context.plan.in_place.value_or(""), environment))));
  if (const auto opened = named.and_then(Dir::open); !opened)
    return within("--stage", opened.error());
  return *named;
}

}  // namespace stagehand
