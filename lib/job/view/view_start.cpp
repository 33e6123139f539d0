#include "job/view/view_start.hpp"

#include <algorithm>

#include "gpu/software/survey.hpp"
#include "job/view/faithfulness.hpp"
#include "stage/checkpoint/resume.hpp"
#include "stage/in/cache.hpp"
#include "stage/in/mirror.hpp"
#include "stage/out/departures.hpp"
#include "stage/temporary_root.hpp"
#include "store/requests.hpp"
#include "sys/messages.hpp"
#include "sys/path.hpp"
#include "sys/remove_tree.hpp"

namespace stagehand {

namespace {

// A conda installation keeps other environments and its downloads in these.
Strings stays_real(const std::string& prefix) {
  Strings names{"envs", "pkgs"};
  std::erase_if(names, [&](const std::string& name) {
    return !info_of(join_path(prefix, name), Links::keep).value_or(FileInfo{}).is_directory();
  });
  return names;
}

int64_t nodes_of(const TaskRequest& request) {
  const Environment& environment = request.environment;
  const auto count = [&](const char* name) {
    return to_integer(environment.get(name)).value_or(1);
  };
  if (request.owner != kWholeJob)
    return environment.find("SLURM_STEP_NUM_NODES") ? count("SLURM_STEP_NUM_NODES")
                                                    : count("SLURM_JOB_NUM_NODES");
  return std::max(count("SLURM_JOB_NUM_NODES"), count("SLURM_HET_SIZE"));
}

void give_up_copy(Context& context) {
  context.layout.copied.reset();
  context.layout.temporary.clear();
  context.plan.checkpoints.clear();
}

std::string staying(const std::vector<Shown>& shown) {
  constexpr size_t most_named = 8;
  Strings names;
  for (const auto& one : shown) {
    if (names.size() < most_named) names.push_back(one.name + (one.is_directory ? "/" : ""));
  }
  if (shown.empty()) return "";
  return text("; not copied, and used where they are: {}{}", join(names, ", "),
              shown.size() > most_named ? text(" and {} more", shown.size() - most_named) : "");
}

Result<> stage_directory(const Job& job, const Strings& appended) {
  const auto start = Clock::now();
  Workspace& workspace = job.workspace;
  Context& context = workspace.context;
  TRY(Dir::make(join_path(context.layout.scratch, context.layout.temporary), 0700));
  const auto remove_copy = [&]() -> Result<> {
    best_effort(workspace.directory().remove_file(kLedgerName));
    const std::string copy = workspace.scratch();
    return remove_tree(TRY(Dir::open(std::string(parent_path(copy)))),
                       std::string(base_name(copy)));
  };
  TRY(remove_copy());  // of a step that was cancelled meanwhile
  const auto mirrored = make_mirror(job, appended);
  if (!mirrored) {
    say("the job runs unstaged: " + mirrored.error().message);
    TRY(remove_copy());
    give_up_copy(context);
    return {};
  }
  if (context.restarts > 0) best_effort(publish_resume_list(workspace));
  say(text("staged {} of {} in place in {:.1f} s{}", describe(mirrored->copied), context.origin,
           seconds_since(start), staying(mirrored->shown)));
  return {};
}

Result<> stage_environment(const Job& job, const std::string& prefix, const std::string& lower) {
  const auto start = Clock::now();
  const CachedTree tree =
      lower.empty() ? TRY(cache_directory(job, prefix, stays_real(prefix))) : CachedTree{lower, {}};
  Strings& staged = job.workspace.context.layout.environments;
  TRY(prepare_overlay(job.workspace, staged.size(), tree.path));
  staged.push_back(prefix);
  if (const auto tried = open_overlays(job.workspace); !tried) {
    staged.pop_back();
    return Failure(tried.error());
  }
  if (job.context().is_peer()) return {};
  say(text(
      "staged the environment {} in place in {:.1f} s: {}, of which {} came from the node's cache",
      prefix, seconds_since(start), describe(tree.staged.all), tree.staged.cached.files));
  return {};
}

}  // namespace

Result<Strings> choose_view(Workspace& workspace, const TaskRequest& request,
                            const std::string& directory) {
  Context& context = workspace.context;
  const Environment& environment = request.environment;
  // The job's other nodes come to the same conclusions.
  const auto tell = [&](const std::string& message) {
    if (request.is_batch || (!environment.find(variable::kScratch) &&
                             to_integer(environment.get("SLURM_NODEID")).value_or(0) == 0))
      say(message);
  };
  const Habits habits = habits_of(request.arguments, environment, directory);
  Situation job{environment, habits, nodes_of(request), {workspace.store()}};
  if (context.layout.keeper == Keeper::user)
    job.own_directories.push_back(temporary_root(environment.get("TMPDIR")));
  const Result<> mounting = request.cannot_mount ? fail("{}", *request.cannot_mount) : Result<>{};

  Strings prefixes = TRY(environments_of(context, environment, habits));
  if (context.plan.environments && prefixes.empty())
    tell(
        "no Python environment is staged, since none was found in the job's command; name it with "
        "--stage-env=PATH");
  for (const auto& prefix : prefixes) {
    const auto faithful =
        mounting.and_then([&] { return check_environment(prefix, context, job); });
    if (!faithful) tell(unstaged_environment(prefix, faithful.error()));
    if (faithful && context.layout.environments.size() + 1 < kMostCovers)
      context.layout.environments.push_back(prefix);
  }
  if (!context.plan.in_place) return prefixes;
  if (job.nodes == 1) context.origin = TRY(directory_to_copy(context, environment));
  if (const auto faithful =
          check_directory(context.origin, job).and_then([&] { return Result<>(mounting); });
      !faithful) {
    tell("the job runs unstaged: " + faithful.error().message);
    give_up_copy(context);
    return prefixes;
  }
  context.layout.copied = true;
  if (context.layout.keeper == Keeper::user) context.layout.temporary = "tmp";
  return prefixes;
}

Result<> stage_view(const Job& job, const Strings& appended,
                    std::map<std::string, std::string> lowers) {
  Context& context = job.workspace.context;

  if (context.layout.is_in_place()) TRY(stage_directory(job, appended));
  for (const auto& prefix : std::exchange(context.layout.environments, {})) {
    if (const auto staged = stage_environment(job, prefix, lowers[prefix]); !staged)
      say(unstaged_environment(prefix, staged.error()));
  }
  if (context.layout.has_view()) best_effort(job.workspace.directory().make_link(kViewName, "yes"));
  return job.workspace.save();
}

Result<View> open_view(const Job& job) {
  const Workspace& workspace = job.workspace;
  const Context& context = workspace.context;
  View view{{}, TRY(open_overlays(workspace))};
  if (context.layout.is_in_place()) {
    auto shown = TRY(shown_names(workspace));
    if (!shown) {
      const Fd lock = TRY(workspace.lock());
      shown = TRY(settle_shown(job));
    }
    view.covers.push_back({context.origin, workspace.scratch(), std::move(*shown)});
  }
  for (const auto& prefix : context.layout.environments)
    view.covers.push_back({prefix, "", stays_real(prefix)});
  return view;
}

}  // namespace stagehand
