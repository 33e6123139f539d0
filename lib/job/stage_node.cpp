#include "job/stage_node.hpp"

#include "job/chain.hpp"
#include "job/lifecycle.hpp"
#include "job/own_scratch.hpp"
#include "job/task_command.hpp"
#include "job/variables.hpp"
#include "job/view/cached_mounts.hpp"
#include "job/view/other_jobs.hpp"
#include "job/view/view_start.hpp"
#include "slurm/slurm_files.hpp"
#include "stage/checkpoint/resume.hpp"
#include "stage/in/stage_in.hpp"
#include "stage/room.hpp"
#include "stage/temporary_root.hpp"
#include "sys/file_time.hpp"
#include "sys/path.hpp"
#include "sys/remove_tree.hpp"

namespace stagehand {
namespace {

bool expects_put(const Context& context, const TaskRequest& request, const Role& role) {
  return context.expects_put
             ? *context.expects_put
             : hints_of(request.arguments, request.environment, role.directory).puts_at_exit;
}

// Where root has made none.
Result<std::string> make_users_scratch(const Job& job, const TaskRequest& request,
                                       const Role& role) {
  Context& context = job.workspace.context;
  const bool has_epilog = role.span != Role::Span::command;
  for (const auto& root : has_epilog ? Strings{} : job.config.scratch.roots) {
    if (root == kTmpdirRoot) break;
    const auto path = real_path(for_node(root, context.node));
    if (auto scratch = path ? make_own_scratch(*path, context) : path) return scratch;
  }
  const TemporaryRoots roots(given_tmpdir(request.environment),
                             has_epilog ? slurm_conf_path(request.environment) : "", context.node);
  if (!roots.is_emptied()) return make_own_scratch(roots.usual(), context);
  if (!final_rule(context).empty() || expects_put(context, request, role))
    return make_own_scratch(TRY(roots.lasting(job.workspace)), context);
  context.layout.is_emptied = true;
  return make_own_scratch(roots.usual(), context);
}

ContainerUse container_use(const Plan& plan, const Hints& hints) {
  if (plan.needs_scratch() || hints.names_scratch) return ContainerUse::binds_scratch;
  if (hints.runs_container) return ContainerUse::as_unstaged;
  return hints.sets_tmpdir ? ContainerUse::own_tmpdir : ContainerUse::unforeseen;
}

// Where times have no fraction, a file of the job's first second could be from before the job or
// from another writer. So the job begins with the next second. Gives the last one, if that applies.
std::optional<int64_t> start_on_a_tick(Context& context) {
  const int64_t tick = tick_of(info_of(context.origin).value_or(FileInfo{.changed = 1}).changed);
  if (tick < kNanosecondsASecond || context.layout.is_in_place() || final_rule(context).empty())
    return std::nullopt;
  context.started += tick - context.started % tick;
  return context.started - tick;
}

Result<> await_earlier_jobs(const Job& job, const TaskRequest& request) {
  Context& context = job.workspace.context;
  const auto start = Clock::now();
  TRY(wait_for_predecessors(context, job.config, request.environment, job.stop));
  // What those jobs have returned meanwhile is from before this one.
  context.started += std::chrono::nanoseconds(Clock::now() - start).count();
  if (request.is_batch) drop_stale_resume_list(context);
  return {};
}

}  // namespace

Result<> stage_or_join(Workspace& workspace, const TaskRequest& request, const Role& role,
                       const Plan& plan, const std::function<Result<>()>& stage) {
  if (role.is_outermost())
    TRY(stage_once(workspace, "step " + request.environment.get("SLURM_STEP_ID"), stage));
  TRY(workspace.load());
  // Through "srun --jobid", a step can come with options that its srun could not compare.
  Plan staged = workspace.context.plan;
  if (staged.in_place && staged.checkpoints.empty())
    staged.checkpoints = plan.checkpoints;  // the job runs unstaged
  return staged.includes(plan.staging_only()) ? Result<>{} : fail("{}", kDifferentPlan);
}

Result<> begin_staging(Workspace& workspace, const TaskRequest& request, const Role& role,
                       const Plan& plan) {
  const Run run = TRY(Run::load(request.run));
  // An earlier step may have been cancelled in the middle of staging.
  const bool is_retry = workspace.load() && TRY(workspace.has_scratch());
  const std::string scratch = is_retry ? workspace.whole_scratch() : run.scratch;
  if (is_retry && is_directory(scratch)) TRY(remove_contents(TRY(Dir::open(scratch))));
  workspace.context = gather_context(plan, run, role.origin, request.environment);
  workspace.context.layout.scratch = run.given.value_or(scratch);
  if (run.given) workspace.context.layout.is_given = true;
  return {};
}

Result<Environment> settle_scratch(const Job& job, const TaskRequest& request, const Role& role) {
  Context& context = job.workspace.context;
  Environment environment = request.environment;
  if (context.layout.scratch.empty()) {
    const auto made = make_users_scratch(job, request, role);
    // Whatever the cause, this node has no room for the job.
    if (!made) return Failure(Error{made.error().message, ENOSPC});
    context.layout.scratch = *made;
  }
  context.layout.identity = TRY(identity_of_directory(context.layout.scratch)).value_or("");
  add_variables(environment, job_variables(job.workspace));
  remember_variables(context, context.plan.results, environment);
  return environment;
}

Result<> stage_node(const Job& job, const TaskRequest& request, const Role& role, const Plan& plan,
                    const NodeSet& nodes, std::unique_ptr<Leader>& leader, Environment& told) {
  Workspace& workspace = job.workspace;
  Context& context = workspace.context;
  TRY(begin_staging(workspace, request, role, plan));
  if (!nodes.all.empty()) context.nodes = nodes.all.size();
  if (nodes.is_led || (context.nodes && role.caller != Role::Caller::unstaged)) context.peer = true;
  if (context.asked && role.owns()) TRY(await_earlier_jobs(job, request));
  Hints hints;
  if (plan.has_view() || !nodes.others.empty()) {
    hints = hints_of(request.arguments, request.environment, role.directory,
                     split(request.environment.get(variable::kPyxis), " "));
    context.expects_put = hints.puts_at_exit;  // the other nodes do not see the script
  }
  if (!nodes.others.empty()) {
    leader = std::make_unique<Leader>(request, nodes);
    if (!TRY(leader->greet(workspace))) leader.reset();
  }
  CacheChoice choice;
  if (plan.has_view()) {
    context.container_use = container_use(plan, hints);
    choice = TRY(choose_view(job, request, hints, role.nodes, role.speaks));
    if (plan.environments)
      told.set(variable::kEnvironments, Fields().add_all("path", choice.environments).encode());
  }
  const Environment environment = TRY(settle_scratch(job, request, role));
  const PathHints path_hints = read_command(request, role, context, environment);
  if (!path_hints.leaving.empty()) context.leaving = path_hints.leaving;
  const auto last_tick = start_on_a_tick(context);
  TRY(workspace.save());
  TRY(claim_room(job));

  if (!plan.in_place)
    TRY(prepare_scratch(job, environment, command_as_input(request, role, context), path_hints));
  if (context.layout.is_in_place())
    TRY(stage_directory(job, request.environment, hints, choice.apart));
  if (plan.in_place && !context.layout.is_in_place() && role.speaks)
    TRY(await_ending_copies(job, request.environment));
  // The job uses the real directory of --stage=DIR, and Slurm does not show other jobs that.
  if (!plan.in_place.value_or("").empty() && !context.layout.is_in_place() &&
      !path_below(context.origin, role.directory))
    best_effort(write_claim(workspace, request.environment));
  if (plan.has_view()) TRY(stage_cached_paths(job));
  if (leader) TRY(leader->stage_others(workspace, path_hints.paths));
  if (context.nodes) TRY(stage_own_inputs(job, environment));
  if (last_tick) outlast_tick(*last_tick, kNanosecondsASecond);
  if (job.stop != nullptr && *job.stop) return fail("interrupted before the command started");
  return {};
}

NodeFault fault_behind(const Error& error, const std::string& node) {
  if (error.code != ENOSPC && error.code != kRoomIsReserved) return {};
  return {{node}, error.code == kRoomIsReserved};
}

}  // namespace stagehand
