#include "job/task.hpp"

#include <unistd.h>

#include "job/agent.hpp"
#include "job/no_scratch.hpp"
#include "job/peek.hpp"
#include "job/supervise.hpp"
#include "job/task_start.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"
#include "sys/sockets.hpp"

namespace stagehand {
namespace {

// Slurm falls back on /tmp when the caller's directory is not on this node.
std::string step_directory(const TaskRequest& request) {
  const std::string actual = working_directory().value_or("/tmp");
  const std::string asked = request.is_batch ? "" : request.environment.get(variable::kDirectory);
  return actual == "/tmp" && !asked.empty() && !is_directory(asked) ? asked : actual;
}

}  // namespace

void attend_task(const TaskRequest& request, Fd reply, Fd room, Fd overlays) {
  const Role role = role_of(request, Launcher::plugin, step_directory(request));
  // The plugin has refused the job already if it needs a file that is broken.
  const Config config = parse_config(request.config_text, request.config_path).value_or(Config{});
  if (role.kind == Role::Kind::observer) _exit(serve_peek(request, config));

  if (role.kind == Role::Kind::agent) return serve_as_agent(request, config, role, std::move(room));
  TaskStart start;
  const auto prepare = [&] { start = start_task(request, config, role, std::move(room)); };
  const auto answer = [&] {
    for (const Fd& mount : std::exchange(start.overlays.mounts, {}))
      best_effort(send_descriptor(overlays.get(), mount));
    start.socket = std::move(overlays);
    best_effort(write_all(reply.get(), encode_record(start.reply), "the reply"));
    reply = Fd();
  };
  if (request.supervised == 0) {
    prepare();
    return answer();
  }

  Supervisor supervisor(static_cast<pid_t>(request.supervised));
  supervisor.prepare(prepare);
  // The other end of the task's standard input and output must see when the task closes them.
  silence(STDIN_FILENO);
  silence(STDOUT_FILENO);
  if (!start.workspace) {
    answer();
    const int status = supervisor.wait_for_task();
    if (request.is_batch) clean_up_without_scratch(start.reply.variables);
    Supervisor::exit_like(status, 0);
  }
  const Outcome outcome = supervise(request, config, role, start, supervisor, answer);
  Supervisor::exit_like(outcome.status, outcome.undelivered ? kUndelivered : 0);
}

}  // namespace stagehand
