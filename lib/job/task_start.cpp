#include "job/task_start.hpp"

#include <thread>

#include "gpu/job_check.hpp"
#include "job/chain.hpp"
#include "job/lifecycle.hpp"
#include "job/own_scratch.hpp"
#include "job/receipt.hpp"
#include "job/variables.hpp"
#include "job/view/control.hpp"
#include "job/view/in_step.hpp"
#include "job/view/other_jobs.hpp"
#include "job/view/view_start.hpp"
#include "script/expansion.hpp"
#include "script/launchers.hpp"
#include "slurm/slurm_files.hpp"
#include "stage/checkpoint/resume.hpp"
#include "stage/in/stage_in.hpp"
#include "stage/room.hpp"
#include "stage/temporary_root.hpp"
#include "store/requests.hpp"
#include "sys/messages.hpp"
#include "sys/path.hpp"
#include "sys/remove_tree.hpp"

namespace stagehand {
namespace {

class Starter {
 public:
  Starter(const TaskRequest& request, const Config& config, Setting setting)
      : request_(request),
        config_(config),
        setting_(std::move(setting)),
        environment_(request.environment) {}

  TaskStart run() {
    if (const auto done = start(); !done) {
      started_.workspace.reset();
      if (started_.leader) fault_ = fault_.nodes.empty() ? started_.leader->fault() : fault_;
      started_.leader.reset();
      // A job that did not ask for scratch runs without it.
      if (done.error().code != kAlreadySaid)
        (plan_.scratch ? complain : warn)(done.error().message);
      if (plan_.scratch) started_.reply.exit_code = kNoInput;
      const int code = done.error().code;
      if (code == ENOSPC || code == kRoomIsReserved)
        fault_ = {{request_.node}, code == kRoomIsReserved};
      started_.reply.unfit = fault_.nodes;
      started_.reply.may_pass = fault_.may_pass;
    }
    started_.reply.variables = told_;
    return std::move(started_);
  }

 private:
  Result<> start() {
    plan_ = TRY(decode_plan(request_.plan));
    directory_ = setting_.directory.empty() ? step_directory() : setting_.directory;
    if (request_.checks_gpu && !gpu_is_acceptable()) {
      started_.reply.exit_code = kGpuMismatch;
      return {};
    }
    if (request_.run.empty()) return {};
    if (setting_.keeps_alive) started_.alive = keep_alive(request_.run).value_or(Fd());
    Workspace& workspace = started_.workspace.emplace(TRY(Workspace::open(request_.run)));
    // A step that was called from this very scratch has no need to ask whether it is ready.
    started_.is_outermost = environment_.get(variable::kWorkspace) != workspace.directory().path();
    if (setting_.has_epilog && setting_.first == nullptr) TRY(find_nodes());
    if (nodes_.is_led) await_first_node(workspace);
    if (started_.is_outermost) {
      TRY(stage_once(workspace, "step " + environment_.get("SLURM_STEP_ID"),
                     [&] { return stage(workspace); }));
    }
    TRY(workspace.load());
    TRY(check_same_plan(workspace.context.plan));
    if (setting_.first != nullptr) return {};
    if (workspace.context.layout.has_view()) TRY(show_view(workspace));
    started_.is_visiting =
        started_.is_outermost && !request_.owns && workspace.context.layout.is_in_place();
    TRY(choose_directory(workspace));
    TRY(bring_command(workspace));
    add_variables(told_, job_variables(workspace));
    add_variables(told_, container_variables(workspace, environment_));
    if (!request_.owns || request_.local_task != 0)
      note_task(workspace,
                request_.supervised != 0 ? static_cast<pid_t>(request_.supervised) : getppid());
    return setting_.has_epilog ? tell_later_steps(workspace) : Result<>{};
  }

  // A task in a container cannot start the agents' step, so there each node stages itself.
  Result<> find_nodes() {
    NodeSet nodes = node_set_of(request_, plan_);
    if (const auto chosen = check_node_count(plan_, std::ssize(nodes.all)); !chosen) {
      const bool speaks =
          request_.is_batch || environment_.find("SLURM_PROCID").value_or("0") == "0";
      return Failure(Error{chosen.error().message, speaks ? 0 : kAlreadySaid});
    }
    if (setting_.keeps_alive) nodes_ = std::move(nodes);
    return {};
  }

  // An agent holds the workspace's lock from the moment that the phase changes.
  void await_first_node(const Workspace& workspace) const {
    const auto deadline = Clock::now() + 30s;
    while (read_run_state(workspace.run()).value_or(RunState{Phase::staging}).phase ==
           Phase::opened) {
      if (Clock::now() > deadline)
        return warn(text("{} got no answer from the job's first node, and reads its inputs itself",
                         request_.node));
      std::this_thread::sleep_for(20ms);
    }
  }

  Result<> show_view(Workspace& workspace) {
    if (started_.is_outermost) told_.set(variable::kControl, control_address(workspace));
    if (started_.is_outermost && !request_.owns && !has_staged_) {
      const auto refreshed = refresh_copy({workspace, config_}, environment_.get("SLURM_STEP_ID"));
      if (!refreshed) warn(refreshed.error().message);
    }
    View view = TRY(open_view({workspace, config_}));
    started_.reply.mounts = std::move(view.mounts);
    started_.reply.directory = directory_;
    started_.overlays = std::move(view.overlays);
    return {};
  }

  Result<> tell_later_steps(const Workspace& workspace) {
    told_.set(variable::kTmpdir, given_tmpdir());
    told_.set(variable::kOwner, request_.owner);
    told_.set("STAGEHAND_CONFIG", request_.config_path);
    if (workspace.context.asked) told_.set(variable::kPlan, TRY(encode_plan(merged(workspace))));
    return {};
  }

  [[nodiscard]] Plan merged(const Workspace& workspace) const {
    Plan plan = plan_;
    best_effort(apply_plan(plan, workspace.context.plan));
    return plan;
  }

  // Slurm falls back on /tmp when the caller's directory is not on this node.
  [[nodiscard]] std::string step_directory() const {
    const std::string actual = working_directory().value_or("/tmp");
    const std::string asked = request_.is_batch ? "" : environment_.get(variable::kDirectory);
    return actual == "/tmp" && !asked.empty() && !is_directory(asked) ? asked : actual;
  }

  // For a step that was called from scratch, on whichever node: its place in there.
  [[nodiscard]] std::optional<std::string_view> place_in_callers_scratch() const {
    const std::string scratch = request_.is_batch ? "" : environment_.get(variable::kScratch);
    return scratch.empty() ? std::nullopt : path_below(scratch, directory_);
  }

  [[nodiscard]] std::string origin() const {
    const std::string inherited = request_.is_batch ? "" : environment_.get(variable::kOrigin);
    const bool has_own =
        request_.owner != kWholeJob && request_.owns && !place_in_callers_scratch();
    return inherited.starts_with('/') && !has_own ? inherited : directory_;
  }

  // This process is outside any view, where the job's own programs may be missing or older.
  [[nodiscard]] std::string directory_to_check() const {
    if (place_in_callers_scratch()) return origin();
    auto caller = Workspace::open(request_.run);
    if (!plan_.in_place || !caller || !caller->load() || !caller->context.layout.is_in_place())
      return directory_;
    const auto place = path_below(caller->context.origin, directory_);
    return place ? join_path(caller->scratch(), *place) : directory_;
  }

  bool gpu_is_acceptable() {
    const GpuReport report =
        check_gpu_job({plan_.gpu_archs, plan_.gpu_memory, plan_.gpu_check, config_.gpu,
                       environment_, request_.arguments, request_.is_batch, directory_to_check()});
    // A job hears each warning once, however many steps it runs.
    std::string said = environment_.get(variable::kGpuSaid);
    for (const auto& message : report.messages) {
      const bool is_new = said.find(digest(message)) == std::string::npos;
      if (request_.local_task == 0 && (is_new || report.refuse))
        (report.refuse ? complain : warn)(message);
      if (is_new) said += digest(message);
    }
    if (!said.empty()) told_.set(variable::kGpuSaid, said);
    return !report.refuse;
  }

  Result<> stage(Workspace& workspace) {
    const Run run = TRY(Run::load(request_.run));
    // An earlier step may have been cancelled in the middle of this.
    const bool is_retry = workspace.load() && TRY(workspace.has_scratch());
    std::string scratch = is_retry ? workspace.whole_scratch() : run.scratch;
    if (is_retry && is_directory(scratch)) TRY(remove_contents(TRY(Dir::open(scratch))));
    Context& context = workspace.context = gather_context(plan_, run, origin(), environment_);
    if (!nodes_.all.empty()) context.nodes = nodes_.all.size();
    if (nodes_.is_led || (context.nodes && environment_.find(variable::kScratch)))
      context.peer = true;
    if (setting_.first != nullptr) follow_first_node(context, *setting_.first);
    if (!nodes_.others.empty()) {
      started_.leader = std::make_unique<Leader>(request_, nodes_);
      if (!TRY(started_.leader->greet(workspace))) started_.leader.reset();
    }
    if (context.asked && request_.owns) {
      const auto start = Clock::now();
      wait_for_predecessors(context, config_, environment_, setting_.stop);
      // What those have returned meanwhile is from before this job.
      context.started += std::chrono::nanoseconds(Clock::now() - start).count();
      if (request_.is_batch) drop_stale_resume_list(context);
    }
    has_staged_ = true;
    Hints hints;
    if (plan_.has_view() && setting_.first == nullptr) {
      hints = hints_of(request_.arguments, environment_, directory_);
      const Strings found = TRY(choose_view(workspace, request_, hints));
      if (plan_.environments)
        told_.set(variable::kEnvironments, Fields().add_all("path", found).encode());
    }
    if (run.given) context.layout.is_given = true;
    if (run.given) scratch = *run.given;
    const auto made = scratch.empty() ? make_scratch(workspace) : scratch;
    if (!made) fault_.nodes = {request_.node};
    context.layout.scratch = TRY(Result<std::string>(made));
    context.layout.identity = TRY(identity_of_directory(context.layout.scratch)).value_or("");

    Environment environment = environment_;
    add_variables(environment, job_variables(workspace));
    remember_variables(context, plan_.results, environment);
    const PathHints path_hints = context.layout.starts_inside || context.layout.is_in_place()
                                     ? read_command(context, environment)
                                     : PathHints{};
    if (!path_hints.leaving.empty()) context.leaving = path_hints.leaving;
    TRY(workspace.save());
    const Job job{.workspace = workspace,
                  .config = config_,
                  .stop = setting_.stop,
                  .room = setting_.room.get()};
    TRY(claim_room(job));
    if (setting_.fill) return setting_.fill(job, environment);
    if (!plan_.in_place)
      TRY(prepare_scratch(job, environment, command_as_input(context), path_hints));
    if (context.layout.is_in_place())
      TRY(stage_directory(job, environment_, hints, path_hints.appended));
    // Slurm does not show that this job works there.
    if (!plan_.in_place.value_or("").empty() && !context.layout.is_in_place() &&
        !path_below(context.origin, directory_))
      best_effort(write_claim(workspace, environment_));
    if (plan_.has_view()) TRY(stage_environments(job));
    if (started_.leader) TRY(started_.leader->stage_others(workspace, path_hints.paths));
    if (context.nodes) TRY(stage_own_inputs(job, environment));
    if (setting_.stop != nullptr && *setting_.stop)
      return fail("interrupted before the command started");
    return {};
  }

  static void follow_first_node(Context& context, const Context& first) {
    context.origin = first.origin;
    context.nodes = first.nodes;
    context.peer = true;
    context.output = first.output;
    context.slurm_files = first.slurm_files;
    if (context.plan.in_place) context.plan.checkpoints.clear();
  }

  // A step that starts below the origin is part of a script that is not here to be read.
  [[nodiscard]] PathHints read_command(const Context& context, Environment environment) const {
    const Strings& words = request_.arguments;
    if (words.empty()) return {};
    if (request_.is_batch) {
      set_arguments(environment, words);
      const std::string script = read_file(words[0]).value_or("");
      return is_shell_script(script) ? path_hints_in(script, environment, context.origin)
                                     : PathHints{};
    }
    const bool is_at_top = place_in_callers_scratch()
                               .value_or(path_below(context.origin, directory_).value_or("?"))
                               .empty();
    return is_at_top ? path_hints_in(words, environment, context.origin) : PathHints{};
  }

  [[nodiscard]] Result<std::string> make_scratch(const Workspace& workspace) const {
    for (const auto& root : setting_.roots) {
      const auto path = real_path(root);
      if (auto scratch = path ? make_own_scratch(*path, workspace.context) : path) return scratch;
    }
    const std::string root =
        setting_.has_epilog
            ? TRY(lasting_root(workspace, given_tmpdir(), slurm_conf_path(environment_)))
            : temporary_root(given_tmpdir());
    return make_own_scratch(root, workspace.context);
  }

  // A step inherits a $TMPDIR in its caller's scratch, which may be on another node.
  [[nodiscard]] std::string given_tmpdir() const {
    const std::string scratch = environment_.get(variable::kScratch);
    const bool is_ours = !scratch.empty() && path_below(scratch, environment_.get("TMPDIR"));
    return environment_.get(is_ours ? variable::kTmpdir : "TMPDIR");
  }

  // Through "srun --jobid", a step can come with options that its srun could not compare.
  [[nodiscard]] Result<> check_same_plan(Plan staged) const {
    if (staged.in_place && staged.checkpoints.empty())
      staged.checkpoints = plan_.checkpoints;  // it runs unstaged
    if (staged.includes(plan_.staging_only())) return {};
    return fail("{}", kDifferentPlan);
  }

  // Inner steps keep the directory that they were given, so that their -D holds.
  Result<> choose_directory(const Workspace& workspace) {
    const Context& context = workspace.context;
    std::optional<std::string_view> place = place_in_callers_scratch();
    const bool is_outermost = request_.owns || !environment_.find(variable::kScratch);
    if (!place && is_outermost && context.layout.starts_inside) {
      place = path_below(context.origin, directory_);
    }
    if (!place) return {};
    place_ = *place;
    started_.reply.directory = TRY(Dir::make(join_path(context.layout.scratch, *place))).path();
    told_.set("PWD", started_.reply.directory);
    return {};
  }

  // The command of an srun, if it is a file named relative to the directory. Slurm looks there for
  // a bare name too, after $PATH.
  [[nodiscard]] std::optional<std::string> relative_command(const Context& context) const {
    if (request_.is_batch || request_.arguments.empty() || !context.layout.starts_inside)
      return std::nullopt;
    const std::string& command = request_.arguments[0];
    if (command.starts_with('/')) return std::nullopt;
    const auto inside = place_in_callers_scratch();
    const auto place = inside ? inside : path_below(context.origin, directory_);
    std::string path = normal_path(join_path(place.value_or(""), command));
    if (!place || !is_regular_file(join_path(context.origin, path))) return std::nullopt;
    return path;
  }

  [[nodiscard]] std::vector<Spec> command_as_input(const Context& context) const {
    auto path = relative_command(context);
    if (!path || leaves_directory(*path)) return {};
    return {{escape_pattern(*path)}};
  }

  Result<> bring_command(Workspace& workspace) {
    const Context& context = workspace.context;
    auto path = relative_command(context);
    if (!path || !place_) return {};
    const std::string in_scratch = join_path(context.layout.scratch, *path);
    if (!leaves_directory(*path) && !info_of(in_scratch)) {
      const Fd lock = TRY(workspace.lock());
      if (!info_of(in_scratch)) {
        TRY(stage_inputs({workspace, config_}, command_as_input(context), environment_,
                         Safety::whole));
      }
    }
    // One that lies outside the origin, or is excluded, runs where it is.
    if (request_.arguments[0].find('/') != std::string::npos &&
        (leaves_directory(*path) || !info_of(in_scratch))) {
      started_.reply.command = join_path(context.origin, *path);
    }
    return {};
  }

  const TaskRequest& request_;
  const Config& config_;
  Setting setting_;
  Environment environment_;
  Plan plan_;
  NodeSet nodes_;
  NodeFault fault_;
  std::string directory_;
  std::optional<std::string> place_;  // where the task starts, relative to scratch
  bool has_staged_ = false;
  Environment told_;
  TaskStart started_;
};

}  // namespace

TaskStart start_task(const TaskRequest& request, const Config& config, Setting setting) {
  return Starter(request, config, std::move(setting)).run();
}

}  // namespace stagehand
