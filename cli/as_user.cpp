#include "cli/as_user.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "sys/process.hpp"

namespace stagehand::cli {
namespace {

volatile sig_atomic_t users_session = 0;

void pass_on(const Fd& from, int to) {
  std::array<char, 4096> block;
  for (ssize_t count = 0;
       (count = TEMP_FAILURE_RETRY(read(from.get(), block.data(), block.size()))) > 0;)
    best_effort(write_all(to, {block.data(), static_cast<size_t>(count)}, ""));
}

}  // namespace

Result<> go_on_as(const Identity& identity) {
  Pipe output = TRY(make_pipe());
  Pipe errors = TRY(make_pipe());
  const pid_t child = fork();
  if (child < 0) return cannot("start", "a process");
  if (child == 0) {
    silence(STDIN_FILENO);
    dup2(output.write.release(), STDOUT_FILENO);
    dup2(errors.write.release(), STDERR_FILENO);
    output.read = Fd();
    errors.read = Fd();
    close_from(STDERR_FILENO + 1);
    if (setsid() < 0 || chdir("/") != 0) return cannot("leave", "root's session");
    return become(identity);
  }
  users_session = child;
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGPIPE})
    (void)signal(number, [](int) { kill(-users_session, SIGTERM); });
  output.write = Fd();
  errors.write = Fd();
  std::jthread other([&] { pass_on(errors.read, STDERR_FILENO); });
  pass_on(output.read, STDOUT_FILENO);
  other.join();
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  _exit(exit_code(status));
}

}  // namespace stagehand::cli
