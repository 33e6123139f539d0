#include "job/view/view_start.hpp"

#include <algorithm>

#include "job/view/faithfulness.hpp"
#include "job/view/in_step.hpp"
#include "job/view/other_jobs.hpp"
#include "stage/checkpoint/resume.hpp"
#include "stage/in/cache.hpp"
#include "stage/in/directory_copy.hpp"
#include "stage/records.hpp"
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

void give_up_copy(Context& context) {
  context.layout.copied.reset();
  context.layout.temporary.clear();
  context.plan.checkpoints.clear();
}

std::string staying(const std::vector<Passthrough>& passthroughs) {
  constexpr size_t most_named = 8;
  Strings names;
  for (const auto& one : passthroughs) {
    if (names.size() < most_named) names.push_back(one.name + (one.is_directory ? "/" : ""));
  }
  if (passthroughs.empty()) return "";
  return text("; not copied, and used where they are: {}{}", join(names, ", "),
              passthroughs.size() > most_named
                  ? text(" and {} more", passthroughs.size() - most_named)
                  : "");
}

Result<> remove_copy(const Workspace& workspace) {
  TRY(Index(index_path(workspace)).create());
  const std::string copy = workspace.scratch();
  return remove_tree(TRY(Dir::open(std::string(parent_path(copy)))), std::string(base_name(copy)));
}

Result<> copy_origin(const Job& job, const Environment& environment, const Hints& hints) {
  const auto start = Clock::now();
  const Context& context = job.context();
  const std::string copy = job.workspace.scratch();
  const OtherJobs company = TRY(OtherJobs::claim_origin(job, environment));
  CopyExtent extent =
      TRY(extent_of(context, copy, job.config.stage, job.threads({{context.origin, copy}})));
  TRY(company.check_claims(extent.claims));
  TRY(check_passthroughs(context, extent, hints));
  const std::string not_copied = staying(extent.passthroughs);
  const Totals copied = TRY(make_directory_copy(job, std::move(extent)));
  if (context.restarts > 0) best_effort(publish_resume_list(job.workspace));
  say(text("staged {} of {} in place in {:.1f} s{}", describe(copied), context.origin,
           seconds_since(start), not_copied));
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

Result<Strings> choose_view(Workspace& workspace, const TaskRequest& request, const Hints& hints,
                            int64_t nodes, bool speaks) {
  Context& context = workspace.context;
  const Environment& environment = request.environment;
  const auto tell = [&](const std::string& message) {
    if (speaks) say(message);
  };
  Situation job{environment, hints, nodes, {workspace.store()}};
  if (context.layout.scratch_owner == ScratchOwner::user)
    job.own_directories.push_back(temporary_root(environment.get("TMPDIR")));
  const Result<> mounting = request.cannot_mount ? fail("{}", *request.cannot_mount) : Result<>{};

  Strings prefixes = TRY(environments_of(context, environment, hints));
  if (context.plan.environments && prefixes.empty())
    tell(
        "no Python environment is staged, since none was found in the job's command; name it with "
        "--stage-env=PATH");
  for (const auto& prefix : prefixes) {
    const auto faithful =
        mounting.and_then([&] { return check_environment(prefix, context, job); });
    if (!faithful) tell(unstaged_environment(prefix, faithful.error()));
    if (faithful && context.layout.environments.size() + 1 < kMostMounts)
      context.layout.environments.push_back(prefix);
  }
  if (!context.plan.in_place) return prefixes;
  if (job.nodes == 1) context.origin = TRY(directory_to_copy(context, environment));
  if (const auto faithful =
          check_directory(context, job).and_then([&] { return Result<>(mounting); });
      !faithful) {
    tell("the job runs unstaged: " + faithful.error().message);
    give_up_copy(context);
    return prefixes;
  }
  context.layout.copied = true;
  if (context.layout.scratch_owner == ScratchOwner::user) context.layout.temporary = "tmp";
  return prefixes;
}

Result<> stage_directory(const Job& job, const Environment& environment, const Hints& hints) {
  Context& context = job.workspace.context;
  TRY(remove_copy(job.workspace));  // of a step that was cancelled meanwhile
  if (const auto copied = copy_origin(job, environment, hints); !copied) {
    say("the job runs unstaged: " + copied.error().message);
    withdraw_claim(job.workspace);
    TRY(remove_copy(job.workspace));
    give_up_copy(context);
  }
  TRY(Dir::make(join_path(context.layout.scratch, context.layout.temporary), 0700));
  return {};
}

Result<> stage_environments(const Job& job, std::map<std::string, std::string> lowers) {
  Context& context = job.workspace.context;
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
  if (context.layout.is_in_place())
    view.mounts.push_back({context.origin, workspace.scratch(), TRY(passthrough_names(job))});
  for (const auto& prefix : context.layout.environments)
    view.mounts.push_back({prefix, "", stays_real(prefix)});
  return view;
}

}  // namespace stagehand
