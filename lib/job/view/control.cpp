#include "job/view/control.hpp"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "store/task_request.hpp"
#include "sys/process.hpp"
#include "sys/sockets.hpp"

namespace stagehand {

namespace {

struct Request {
  Strings arguments;
  Environment environment;

  static void members(auto& self, auto each) {
    each("argument", self.arguments);
    each("variable", self.environment);
  }
};

struct Reply : Finished {
  static void members(auto& self, auto each) {
    each("status", self.status);
    each("output", self.output);
    each("errors", self.errors);
  }
};

Result<Reply> serve(const Fd& caller) {
  Request request = TRY(decode_record<Request>(read_line(caller.get()), "the request"));
  request.arguments.insert(request.arguments.begin(), "/proc/self/exe");
  return Reply{TRY(run_command(
      {.arguments = request.arguments, .environment = request.environment, .limit = 365 * 24h}))};
}

// Commands run one at a time, since each takes the workspace's lock.
[[noreturn]] void attend(const Fd& door) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(door.get(), STDIN_FILENO);
  silence(STDOUT_FILENO);
  silence(STDERR_FILENO);
  close_from(STDERR_FILENO + 1);
  for (;;) {
    const Fd caller(accept4(STDIN_FILENO, nullptr, nullptr, SOCK_CLOEXEC));
    if (!caller && errno != EINTR && errno != ECONNABORTED) _exit(1);
    if (caller) best_effort(write_all(caller.get(), encode_answer(serve(caller)), "the answer"));
  }
}

}  // namespace

std::string control_address(const Workspace& workspace) {
  return workspace.directory().path_of(text("control.{}", getpid()));
}

ControlSocket::ControlSocket(const Workspace& workspace) : address_(control_address(workspace)) {
  unlink(address_.c_str());
  const auto door = listen_at(address_);
  if (door && (process_ = fork()) == 0) attend(*door);
}

ControlSocket::~ControlSocket() {
  unlink(address_.c_str());
  // The supervisor may have reaped it.
  if (process_ > 0 && waitpid(process_, nullptr, WNOHANG) == 0 && kill(process_, SIGKILL) == 0)
    waitpid(process_, nullptr, 0);
}

Result<int> run_outside_view(const Strings& arguments, Environment environment) {
  const Fd control = TRY(connect_to(environment.get(variable::kControl)));
  environment.unset(variable::kControl);
  const std::string answer =
      exchange_lines(control.get(), encode_record(Request{arguments, environment}));
  if (answer.empty()) return fail("the job has ended");
  const Reply reply = TRY(decode_answer<Reply>(answer, "the supervisor's answer"));
  best_effort(write_all(STDERR_FILENO, reply.errors, "standard error"));
  TRY(write_all(STDOUT_FILENO, reply.output, "standard output"));
  return reply.status;
}

}  // namespace stagehand
