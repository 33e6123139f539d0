#include "job/view/view_start.hpp"

#include <algorithm>

#include "job/view/cached_mounts.hpp"
#include "job/view/in_step.hpp"
#include "job/view/other_jobs.hpp"
#include "plan/data_paths.hpp"
#include "stage/checkpoint/resume.hpp"
#include "stage/in/directory_copy.hpp"
#include "stage/records.hpp"
#include "stage/temporary_root.hpp"
#include "store/requests.hpp"
#include "sys/messages.hpp"
#include "sys/path.hpp"
#include "sys/remove_tree.hpp"

namespace stagehand {

namespace {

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

Result<> copy_origin(const Job& job, const Environment& environment, const Hints& hints,
                     const Strings& apart) {
  const auto start = Clock::now();
  const Context& context = job.context();
  const std::string copy = job.workspace.scratch();
  const OtherJobs company = TRY(OtherJobs::claim_origin(job, environment));
  CopyExtent extent =
      TRY(extent_of(context, copy, apart, job.config.stage, job.threads({{context.origin, copy}})));
  TRY(company.check_claims(extent.claims));
  TRY(check_passthroughs(context, extent, hints));
  const std::string not_copied = staying(extent.passthroughs);
  const Totals copied = TRY(make_directory_copy(job, std::move(extent)));
  if (context.restarts > 0) best_effort(publish_resume_list(job.workspace));
  say(text("staged {} of {} in place in {:.1f} s{}", describe(copied), context.origin,
           seconds_since(start), not_copied));
  return {};
}

}  // namespace

Situation situation_of(const Job& job, const TaskRequest& request, const Hints& hints,
                       int64_t nodes) {
  const Environment& environment = request.environment;
  Situation situation{environment, hints, job.config.stage, nodes, {job.workspace.store()}};
  if (job.context().layout.scratch_owner == ScratchOwner::user)
    situation.own_directories.push_back(TemporaryRoots(environment.get("TMPDIR"), "", "").usual());
  situation.mounting = check_plugin_order(environment);
  if (request.cannot_mount) situation.mounting = fail("{}", *request.cannot_mount);
  return situation;
}

Result<CacheChoice> choose_view(const Job& job, const TaskRequest& request, const Hints& hints,
                                int64_t nodes, bool speaks) {
  Context& context = job.workspace.context;
  const Environment& environment = request.environment;
  const auto tell = [&](const std::string& message) {
    if (speaks) say(message);
  };
  const Situation situation = situation_of(job, request, hints, nodes);

  const std::string directory = context.plan.in_place && nodes == 1
                                    ? TRY(directory_to_copy(context, environment))
                                    : context.origin;
  CacheChoice choice = TRY(choose_cached(context, directory, situation));
  if (context.plan.environments && choice.environments.empty())
    tell(
        "no Python environment is staged, since none was found in the job's command; name it with "
        "--stage-env=PATH");
  std::ranges::for_each(choice.refusals, tell);
  context.layout.cached = choice.cached;
  if (context.layout.starts_inside) {
    for (const auto& name : data_names(context.plan, environment, context.origin)) {
      if (has(choice.apart, resolved_path(join_path(context.origin, name))))
        context.linked.push_back(name);
    }
  }
  context.origin = directory;
  if (!context.plan.in_place) return choice;
  if (const auto faithful = check_directory(context, situation); !faithful) {
    tell("the job runs unstaged: " + faithful.error().message);
    give_up_copy(context);
    return choice;
  }
  context.layout.copied = true;
  if (context.layout.scratch_owner == ScratchOwner::user) context.layout.temporary = "tmp";
  return choice;
}

Result<> stage_directory(const Job& job, const Environment& environment, const Hints& hints,
                         const Strings& apart) {
  Context& context = job.workspace.context;
  TRY(remove_copy(job.workspace));  // of a step that was cancelled meanwhile
  if (auto copied = copy_origin(job, environment, hints, apart); !copied) {
    withdraw_claim(job.workspace);
    if (copied.error().code == kStillReturning) return copied;
    say("the job runs unstaged: " + copied.error().message);
    TRY(remove_copy(job.workspace));
    give_up_copy(context);
  }
  TRY(Dir::make(join_path(context.layout.scratch, context.layout.temporary), 0700));
  return {};
}

Result<View> open_view(const Job& job) {
  const Workspace& workspace = job.workspace;
  const Context& context = workspace.context;
  View view{{}, TRY(open_overlays(workspace))};
  if (context.layout.is_in_place())
    view.mounts.push_back({context.origin, workspace.scratch(), TRY(passthrough_names(job))});
  std::ranges::move(TRY(cached_mounts(workspace)), std::back_inserter(view.mounts));
  return view;
}

}  // namespace stagehand
