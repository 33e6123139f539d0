#include "job/standalone.hpp"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "job/supervise.hpp"
#include "job/task_start.hpp"
#include "job/variables.hpp"
#include "store/stores.hpp"
#include "sys/capabilities.hpp"
#include "sys/messages.hpp"
#include "sys/mounts.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"
#include "sys/sockets.hpp"

namespace stagehand {
namespace {

// PBS writes "1234.server", and "1234[5].server" in an array.
uint32_t job_number(const Environment& environment) {
  const std::string id = environment.find("SLURM_JOB_ID").value_or(environment.get("PBS_JOBID"));
  return to_integer(id.substr(0, id.find_first_not_of("0123456789"))).value_or(getpid());
}

// PBS starts a job in the home directory, and a script that has moved since means where it is.
Result<std::string> origin_of(const Environment& environment) {
  const std::string here = TRY(working_directory());
  const auto submitted = environment.find("PBS_O_WORKDIR");
  const auto is_here = [&](const char* name) {
    return real_path(environment.get(name)).value_or("") == here;
  };
  return submitted && (is_here("HOME") || is_here("PBS_JOBDIR")) ? real_path(*submitted) : here;
}

std::optional<std::string> obstacle_to_mounting() {
  const auto tried = run_forked(
      []() -> Result<std::string> {
        TRY(enter_user_namespace());
        TRY(check_mounting());
        return "";
      },
      10s);
  return tried ? std::nullopt : std::optional(tried.error().message);
}

[[noreturn]] void become_command(Strings command, Environment environment, const TaskStart& start,
                                 const Strings& shared, const Fd& go, const sigset_t& usual_mask) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  (void)signal(SIGXFSZ, SIG_DFL);
  if (read_line(go.get()).empty()) _exit(kNoInput);
  const TaskReply& reply = start.reply;
  const auto enter = [&] {
    return enter_view(reply.mounts, start.overlays.mounts, shared, go.get());
  };
  if (const auto entered =
          reply.mounts.empty() ? Result<>{} : enter_user_namespace().and_then(enter);
      !entered) {
    complain(entered.error().message);
    _exit(kNoInput);
  }
  if (!reply.directory.empty() && chdir(reply.directory.c_str()) != 0) {
    complain(cannot("enter", reply.directory).value().message);
    _exit(kNoInput);
  }
  if (!reply.command.empty()) command[0] = reply.command;
  add_variables(environment, reply.variables);
  for (const auto& option : options()) environment.unset(option.variable());
  pthread_sigmask(SIG_SETMASK, &usual_mask, nullptr);
  execvpe(command[0].c_str(), c_strings(command).data(),
          c_strings(environment.assignments()).data());
  const int code = errno;
  complain(cannot("run", command[0], code).value().message);
  _exit(code == ENOENT ? 127 : 126);
}

Result<Outcome> run_supervised(const TaskRequest& request, const Config& config, const Role& role,
                               TaskStart& start) {
  Pipe go = TRY(make_socket_pair());
  const sigset_t usual_mask = block_signals();
  const pid_t task = fork();
  if (task < 0) return cannot("run", request.arguments[0]);
  if (task == 0) {
    go.write = Fd();
    become_command(request.arguments, request.environment, start, config.stage.all_shared(),
                   go.read, usual_mask);
  }
  go.read = Fd();
  start.socket = Fd(fcntl(go.write.get(), F_DUPFD_CLOEXEC, 0));
  Supervisor supervisor(task);
  // After Ctrl-Z the shell waits for this process to stop too.
  sigset_t stop;
  sigemptyset(&stop);
  sigaddset(&stop, SIGTSTP);
  pthread_sigmask(SIG_UNBLOCK, &stop, nullptr);
  return supervise(request, config, role, start, supervisor,
                   [&] { send(go.write.get(), "\n", 1, MSG_NOSIGNAL); });
}

Result<Outcome> attend(const JobOnNode& job, const Plan& plan, const Strings& command,
                       const Config& config, const std::atomic<bool>* interrupted,
                       OpenedRun& opened) {
  Environment environment = Environment::of_process();
  // The command is no step of a staged job that it may be running in.
  for (const char* name : {variable::kScratch, variable::kOrigin, variable::kDirectory,
                           variable::kControl, variable::kEnvironments})
    environment.unset(name);
  environment.set("STAGEHAND_JOB_ID", std::to_string(job.job));
  const std::string origin = TRY(origin_of(environment));
  TRY(open_private(job.own_store, 0700));
  opened = TRY(ask_to_open(job));
  const TaskRequest request{
      .node = job.node,
      .plan = TRY(encode_plan(plan)),
      .run = opened.run,
      .owner = job.owner,
      .checks_gpu = true,
      .arguments = command,
      .environment = environment,
      .cannot_mount = plan.has_view() ? obstacle_to_mounting() : std::nullopt};
  const Role role = role_of(request, Launcher::shell, origin);
  TaskStart start = start_task(request, config, role, std::move(opened.room), interrupted);
  if (!start.workspace) return Outcome{W_EXITCODE(static_cast<int>(start.reply.exit_code), 0)};
  return run_supervised(request, config, role, start);
}

}  // namespace

void run_standalone(Plan plan, const Strings& command, const Config& config,
                    const Programs& programs, const std::atomic<bool>* interrupted) {
  plan.scratch = true;
  const Environment environment = Environment::of_process();
  const JobOnNode job{.config_path = config.path,
                      .run_dir = join_path(own_store(), "live"),
                      .node = node_name(environment),
                      .job = job_number(environment),
                      .programs = programs,
                      .identity = {geteuid(), getegid()},
                      .owner = std::to_string(getpid()),
                      .asked = true,
                      .is_batch = true,
                      .own_store = own_store()};
  OpenedRun opened;  // its lock must last until the run is closed
  const auto outcome = attend(job, plan, command, config, interrupted, opened);
  if (!outcome) complain(outcome.error().message);
  if (const auto closed = is_directory(job.index_path()) ? ask_to_close(job) : Result<>{}; !closed)
    warn(closed.error().message);
  if (!outcome) _exit(kNoInput);
  Supervisor::exit_like(outcome->status, outcome->undelivered ? kUndelivered : 0);
}

}  // namespace stagehand
