// In a task's process, as the user: start the program, and do as it answers.
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "slurm/requeue.hpp"
#include "slurm/slurm_files.hpp"
#include "spank/root_step.hpp"
#include "spank/user_plan.hpp"
#include "store/errands.hpp"
#include "store/run.hpp"
#include "sys/capabilities.hpp"
#include "sys/messages.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"
#include "sys/sockets.hpp"

namespace stagehand::spank {
namespace {

struct Arguments {
  int count = 0;
  char** values = nullptr;
};

Arguments arguments_of(spank_t handle) {
  Arguments arguments;
  spank_get_item(handle, S_JOB_ARGV, &arguments.count, &arguments.values);
  return arguments;
}

// Ends the task, after requeueing its job if a node is at fault.
[[noreturn]] void give_way(const Step& step, const NodeFault& fault) {
  if (step.mounts && !drop_capabilities()) _exit(kNoInput);
  Environment environment = step.request.environment;
  environment.set("SLURM_CONF", slurm_conf_path(Environment::of_process()));
  if (step.request.is_batch && step.asked) requeue_away(fault, environment);
  _exit(kNoInput);
}

// The program gets none of the job's environment: LD_PRELOAD and the like are for the job's own.
[[noreturn]] void become_program(const Settings& settings, const Step& step, const Fd& reply,
                                 const Fd& overlays) {
  if (const auto file = memory_file(encode_record(step.request))) {
    std::array passed{file->get(), reply.get(), step.opened.room.get(), overlays.get()};
    for (int& descriptor : passed) descriptor = fcntl(descriptor, F_DUPFD, kTaskOverlayFd + 1);
    for (int target = kTaskRequestFd; const int descriptor : passed) {
      if (dup2(descriptor, target) < 0) close(target);
      ++target;
    }
    close_from(kTaskOverlayFd + 1);
    const Strings arguments{settings.program, "node", "task"};
    execve(settings.program.c_str(), c_strings(arguments).data(), c_strings({}).data());
  }
  complain(cannot("run", settings.program).value().message);
  // The task waits for as long as its end of the reply is open.
  give_way(step, {{step.request.node}});
}

// A signal that ends a job may end the wait. Any other would kill a script before it set its trap;
// a supervisor sends it again.
Result<TaskReply> await_reply(const Fd& pipe, const sigset_t& usual_mask) {
  sigset_t ending;
  sigemptyset(&ending);
  for (const int number : kEndingSignals) sigaddset(&ending, number);
  pthread_sigmask(SIG_UNBLOCK, &ending, nullptr);
  const std::string answer = read_line(pipe.get());
  sigset_t all;
  sigfillset(&all);
  for (const timespec now{}; sigtimedwait(&all, nullptr, &now) > 0;) {
  }
  pthread_sigmask(SIG_SETMASK, &usual_mask, nullptr);
  if (answer.empty())
    return fail("{}", "staging was interrupted by a signal, so the command was not run");
  return decode_record<TaskReply>(answer, "the program's answer");
}

// Slurm watches the process that it forked, so a supervisor has to be that one.
Result<TaskReply> consult_program(const Settings& settings, Step& step, bool supervised,
                                  const Fd& overlays) {
  Pipe pipe = TRY(make_pipe());
  const sigset_t usual_mask = block_signals();
  const pid_t child = fork();
  if (child < 0) {
    pthread_sigmask(SIG_SETMASK, &usual_mask, nullptr);
    return cannot("start", settings.program);
  }
  if (child == 0) prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (supervised == (child != 0)) {
    step.request.supervised = child;
    become_program(settings, step, pipe.write, overlays);
  }
  pipe.write = Fd();
  auto reply = await_reply(pipe.read, usual_mask);
  if (child != 0) waitpid(child, nullptr, 0);
  return reply;
}

// A plugin before ours, such as pyxis, has entered a container, where our program is not. Root has
// it run outside, as the user. With no supervisor, the epilog returns the results.
Result<TaskReply> consult_from_container(const Step& step) {
  TaskRequest request = step.request;
  request.checks_gpu = request.owns = false;
  request.cannot_mount = "it runs in a container";
  const mode_t mask = umask(0);
  umask(mask);
  request.environment.set("SLURM_UMASK", std::to_string(mask));
  if (request.is_batch)
    request.environment.set(variable::kDirectory, request.environment.get("SLURM_SUBMIT_DIR"));
  if (lockf(step.turn.get(), F_LOCK, 0) != 0) return cannot("wait for", "the step's other tasks");
  const auto answer = ask_to_start(step.opened.room.get(), encode_record(request));
  if (lockf(step.turn.get(), F_ULOCK, 0) != 0)
    return cannot("release the lock for", "the step's other tasks");
  if (!answer) return Failure(answer.error());
  best_effort(write_all(STDERR_FILENO, answer->said.value_or(""), ""));
  TaskReply reply =
      TRY(decode_record<TaskReply>(answer->task.value_or(""), "the program's answer"));
  // It would work on other files than the job's other steps do.
  if (!reply.mounts.empty())
    return fail(
        "this step is in a container that cannot show the job's copy of {}; ask an admin to load "
        "stagehand.so first in plugstack.conf",
        reply.mounts[0].path);
  reply.unfit.clear();
  // The container has chosen its own directory, unless it shows the scratch.
  if (!is_directory(reply.directory)) reply.directory.clear();
  return reply;
}

Result<> enter_mounts(const TaskReply& reply, const Fd& socket, bool supervised) {
  std::vector<Fd> overlays;
  for (const auto& mount : reply.mounts) {
    if (mount.copy.empty()) overlays.push_back(TRY(receive_descriptor(socket.get())));
  }
  return enter_view(reply.mounts, overlays, this_step().shared, supervised ? socket.get() : -1);
}

Result<> obey(spank_t handle, const TaskReply& reply, const Fd& socket, bool supervised) {
  if (!reply.unfit.empty()) give_way(this_step(), {reply.unfit, reply.may_pass.value_or(false)});
  if (reply.exit_code != 0) _exit(static_cast<int>(reply.exit_code));
  if (!reply.mounts.empty()) TRY(enter_mounts(reply, socket, supervised));
  if (!reply.directory.empty() && chdir(reply.directory.c_str()) != 0) {
    return cannot("enter", reply.directory);
  }
  const Environment& variables = reply.variables;
  for (const auto& name : variables.names()) {
    const std::string value = variables.get(name);
    if (value.empty()) spank_unsetenv(handle, name.c_str());
    if (!value.empty()) spank_setenv(handle, name.c_str(), value.c_str(), 1);
  }
  spank_setenv(handle, "SLURM_TASK_PID", std::to_string(getpid()).c_str(), 1);
  if (!reply.command.empty()) arguments_of(handle).values[0] = strdup(reply.command.c_str());
  return {};
}

Result<> attend(spank_t handle, const Settings& settings, Step& step, const PlanSummary& plan) {
  TaskRequest& request = step.request;
  request.plan = plan.encoded;
  uint32_t tasks = 1;
  spank_get_item(handle, S_JOB_LOCAL_TASK_COUNT, &tasks);
  const Arguments arguments = arguments_of(handle);
  Environment environment = job_environment(handle);
  environment.set("SLURM_CONF", slurm_conf_path(Environment::of_process()));
  request.tasks = request.is_batch ? 1 : tasks;
  request.arguments.assign(arguments.values, arguments.values + arguments.count);
  // The variable tells of warnings on other nodes, and the file of those in sibling steps.
  std::string said(4096, '\0');
  said.resize(std::max<ssize_t>(0, pread(step.gpu_said.get(), said.data(), said.size(), 0)));
  said += environment.get(variable::kGpuSaid);
  if (!said.empty()) environment.set(variable::kGpuSaid, said);
  request.environment = environment;
  if (step.surroundings != surroundings())
    return request.run.empty() ? Result<>{}
                               : obey(handle, TRY(consult_from_container(step)), Fd(), false);
  if ((environment.find(variable::kAgent) || environment.find(variable::kPeek)) &&
      !request.run.empty()) {
    if (environment.find(variable::kAgent))
      block_signals();  // signals for the job's steps are not meant for an agent
    become_program(settings, step, Fd(), Fd());
  }
  // A view needs a process outside it, and a reservation of room one that measures the scratch. A
  // step that is called from this scratch has one already.
  const bool is_outermost =
      environment.get(variable::kWorkspace) != join_path(request.run, kWorkName);
  const bool measures = plan.reserves_room && request.local_task == 0;
  const bool supervised = request.owns || (request.no_scratch && request.is_batch) ||
                          (!request.run.empty() &&
                           (plan.has_checkpoints || (is_outermost && (step.mounts || measures))));
  const Pipe overlays = step.mounts ? TRY(make_socket_pair()) : Pipe{};
  const TaskReply reply = TRY(consult_program(settings, step, supervised, overlays.write));
  const std::string now_said = reply.variables.get(variable::kGpuSaid);
  if (now_said.size() > said.size())
    best_effort(write_all(step.gpu_said.get(), now_said.substr(said.size()), ""));
  return obey(handle, reply, overlays.read, supervised);
}

// A step must not go on in the real directory while its job works in a copy.
bool has_run_here(const TaskRequest& request) {
  const Environment& environment = request.environment;
  const auto run = RunName::of(parent_path(environment.get(variable::kWorkspace)));
  return environment.find(variable::kAgent) ||
         (!request.is_batch && run && run->node == request.node);
}

}  // namespace

void task_init(spank_t handle, const Settings& settings) {
  Step& step = this_step();
  if (const auto able = step.mounts && step.surroundings == surroundings()
                            ? keep_only_mounting().and_then(check_mounting)
                            : Result<>{};
      !able)
    step.request.cannot_mount = able.error().message;
  int local_task = 0;
  spank_get_item(handle, S_TASK_ID, &local_task);
  step.request.local_task = local_task;
  const bool is_nodes_fault = !step.error.empty();
  uint32_t job = 0;
  spank_get_item(handle, S_JOB_ID, &job);
  const auto plan = read_plan(step, job);
  if (!plan) step.error = plan.error().message;
  // Root may take a misspelt variable for an option, which is harmless. An option that root has
  // missed would be dropped.
  if (plan && plan->stages && !step.asked) step.error = "the job's plan is malformed";
  if (is_nodes_fault && plan && !plan->needs_scratch && !has_run_here(step.request))
    step.request.no_scratch = std::exchange(step.error, "");
  if (!step.error.empty()) {
    if (local_task == 0) complain(step.error);
    step.request.environment = job_environment(handle);
    give_way(step, {is_nodes_fault && plan ? Strings{step.request.node} : Strings{}});
  }
  if (!step.warning.empty() && local_task == 0) warn(step.warning);
  // Where a mismatch ends the job, every task has to know.
  step.request.checks_gpu =
      step.request.checks_gpu && plan->checks_gpu && (local_task == 0 || plan->mismatch_is_fatal);
  if (step.request.checks_gpu || !step.request.run.empty() || step.request.no_scratch) {
    const auto attended = attend(handle, settings, step, *plan);
    const bool is_fatal = !attended && (step.asked || step.mounts);
    if (!attended) (is_fatal ? complain : warn)(attended.error().message);
    if (is_fatal) _exit(kNoInput);
  }
  // In a user namespace of another plugin's, root's capability has gone by itself.
  if (step.mounts && step.surroundings == surroundings() && !drop_capabilities()) _exit(kNoInput);
  consume_options(handle);
}

}  // namespace stagehand::spank
