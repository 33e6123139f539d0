#include "job/task_start.hpp"

#include <thread>

#include "job/lifecycle.hpp"
#include "job/no_scratch.hpp"
#include "job/receipt/meter.hpp"
#include "job/stage_node.hpp"
#include "job/task_command.hpp"
#include "job/task_gpu_check.hpp"
#include "job/variables.hpp"
#include "job/view/control.hpp"
#include "job/view/in_step.hpp"
#include "job/view/view_start.hpp"
#include "slurm/sent_away.hpp"
#include "sys/messages.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

Result<NodeSet> find_nodes(const TaskRequest& request, const Role& role, const Plan& plan) {
  if (role.span == Role::Span::command) return NodeSet{};
  NodeSet nodes = node_set_of(request, plan);
  if (const auto chosen = check_node_count(plan, std::ssize(nodes.all)); !chosen) {
    const bool speaks =
        request.is_batch || request.environment.find("SLURM_PROCID").value_or("0") == "0";
    return Failure(Error{chosen.error().message, speaks ? 0 : kAlreadySaid});
  }
  return role.kind == Role::Kind::contained ? NodeSet{} : std::move(nodes);
}

// An agent holds the workspace's lock from the moment that the phase changes.
void await_first_node(const Workspace& workspace) {
  const auto deadline = Clock::now() + 30s;
  while (read_run_state(workspace.run()).value_or(RunState{Phase::staging}).phase ==
         Phase::opened) {
    if (Clock::now() > deadline)
      return warn(text("{} got no answer from the job's first node, and reads its inputs itself",
                       workspace.context.node));
    std::this_thread::sleep_for(20ms);
  }
}

Result<> show_view(const Job& job, const Role& role, TaskStart& start) {
  if (role.is_outermost())
    start.reply.variables.set(variable::kControl, control_address(job.workspace));
  View view = TRY(open_view(job));
  start.reply.mounts = std::move(view.mounts);
  start.reply.directory = role.directory;
  start.overlays = std::move(view.overlays);
  return {};
}

// Inner steps keep the directory that they were given, so that their -D holds.
Result<> start_in_scratch(const Job& job, const TaskRequest& request, const Role& role,
                          TaskReply& reply) {
  const Layout& layout = job.context().layout;
  const bool moves = layout.starts_inside && (role.owns() || role.caller == Role::Caller::unstaged);
  const auto place = moves ? role.place_in(job.context().origin) : role.place;
  if (!place) return {};
  reply.directory = TRY(Dir::make(join_path(layout.scratch, *place))).path();
  reply.variables.set("PWD", reply.directory);
  reply.command = TRY(bring_command(job, request, role));
  return {};
}

Result<> tell_later_steps(const TaskRequest& request, Plan plan, const Context& context,
                          Environment& told) {
  told.set(variable::kTmpdir, given_tmpdir(request.environment));
  told.set(variable::kOwner, request.owner);
  told.set("STAGEHAND_CONFIG", request.config_path);
  if (!context.asked) return {};
  best_effort(apply_plan(plan, context.plan));
  told.set(variable::kPlan, TRY(encode_plan(plan)));
  return {};
}

Result<> enter_run(const TaskRequest& request, const Config& config, const Role& role,
                   const Plan& plan, int room, const std::atomic<bool>* stop, TaskStart& start) {
  // An errand must not keep alive the run whose end it watches for.
  if (role.kind != Role::Kind::contained) start.alive = keep_alive(request.run).value_or(Fd());
  Workspace& workspace = start.workspace.emplace(TRY(Workspace::open(request.run)));
  Environment& told = start.reply.variables;
  const NodeSet nodes = TRY(find_nodes(request, role, plan));
  if (nodes.is_led) await_first_node(workspace);
  bool has_staged = false;
  TRY(stage_or_join(workspace, request, role, plan, [&] {
    has_staged = true;
    return stage_node({.workspace = workspace, .config = config, .stop = stop, .room = room},
                      request, role, plan, nodes, start.leader, told);
  }));

  const Job job{workspace, config};
  if (workspace.context.layout.has_view()) {
    if (role.is_outermost() && !role.owns() && !has_staged) {
      const auto refreshed = refresh_copy(job, request.environment.get("SLURM_STEP_ID"));
      if (!refreshed) warn(refreshed.error().message);
    }
    TRY(show_view(job, role, start));
  }
  TRY(start_in_scratch(job, request, role, start.reply));
  add_variables(told, job_variables(workspace));
  add_variables(told, container_variables(workspace, request.environment));
  if (!role.owns() || !role.is_first)
    note_task(workspace,
              request.supervised != 0 ? static_cast<pid_t>(request.supervised) : getppid(),
              told.get(variable::kGpuSaid));
  if (role.span == Role::Span::command) return {};
  return tell_later_steps(request, plan, workspace.context, told);
}

}  // namespace

TaskStart start_task(const TaskRequest& request, const Config& config, const Role& role, Fd room,
                     const std::atomic<bool>* stop) {
  TaskStart start;
  if (request.is_batch) start.reply.variables = restart_variables(request.environment);
  const auto plan = decode_plan(request.plan);
  const auto done = plan.and_then([&](const Plan& valid) -> Result<> {
    if (request.checks_gpu) check_gpu(request, config, role, valid, start.reply);
    if (request.no_scratch && start.reply.exit_code == 0)
      return Failure(Error{*request.no_scratch, EIO});
    if (start.reply.exit_code != 0 || request.run.empty()) return {};
    return enter_run(request, config, role, valid, room.get(), stop, start);
  });
  if (done) return start;

  if (plan && can_do_without_scratch(request, role, *plan, done.error())) {
    if (role.is_first && !done.error().message.empty())
      say(text("the job runs unstaged on {}: {}", request.node, done.error().message));
    start.workspace.reset();
    start.leader.reset();
    const auto variables = go_without_scratch(request, *plan, role.directory);
    for (const auto& name : variables.names()) start.reply.variables.set(name, variables.get(name));
    return start;
  }

  // A job that did not ask for scratch runs without it.
  const bool is_fatal = plan && plan->scratch;
  if (done.error().code != kAlreadySaid && !done.error().message.empty())
    (is_fatal ? complain : warn)(done.error().message);
  if (is_fatal) start.reply.exit_code = kNoInput;
  NodeFault fault = fault_behind(done.error(), request.node);
  if (fault.nodes.empty() && start.leader) fault = start.leader->fault();
  start.reply.unfit = fault.nodes;
  start.reply.may_pass = fault.may_pass;
  start.workspace.reset();
  start.leader.reset();
  return start;
}

}  // namespace stagehand
