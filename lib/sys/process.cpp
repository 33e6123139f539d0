#include "sys/process.hpp"

#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "sys/dir.hpp"
#include "sys/fields.hpp"
#include "sys/path.hpp"
#include "sys/sockets.hpp"

namespace stagehand {
namespace {

constexpr size_t kLongestOutput = 1U << 30U;

void wait_readable(int descriptor, Milliseconds patience) {
  pollfd watched{descriptor, POLLIN, 0};
  poll(&watched, 1, static_cast<int>(std::min<Milliseconds>(patience, 1h).count()));
}

Result<std::string> read_back(const Fd& file) {
  lseek(file.get(), 0, SEEK_SET);
  return read_all(file.get(), "a program's output", kLongestOutput);
}

Failure timed_out(std::string_view what, Milliseconds limit) {
  return Failure(Error{
      text("{} did not finish within {:g} s", what, std::chrono::duration<double>(limit).count()),
      ETIMEDOUT});
}

Result<pid_t> spawn(const Command& command, const std::array<Fd, 3>& streams) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int i = 0; i < 3; ++i) {
    if (streams[i]) posix_spawn_file_actions_adddup2(&actions, streams[i].get(), i);
  }
  if (!command.directory.empty()) {
    posix_spawn_file_actions_addchdir_np(&actions, command.directory.c_str());
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);

  const Strings variables = command.environment.value_or(Environment::of_process()).assignments();
  pid_t child = 0;
  const int code = posix_spawnp(&child, command.arguments[0].c_str(), &actions, &attributes,
                                c_strings(command.arguments).data(), c_strings(variables).data());
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (code != 0) return cannot("run", command.arguments[0], code);
  return child;
}

}  // namespace

int exit_code(int status) {
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

std::vector<char*> c_strings(const Strings& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const auto& string : strings) pointers.push_back(const_cast<char*>(string.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::optional<std::string> find_program(const std::string& name, std::string_view search_path) {
  for (const auto& directory : split(search_path, ":")) {
    std::string path = join_path(directory, name);
    if (access(path.c_str(), X_OK) == 0 && is_regular_file(path)) return path;
  }
  return std::nullopt;
}

void close_from(int first) {
  if (syscall(SYS_close_range, first, ~0U, 0) == 0) return;
  const auto open = names_in("/proc/self/fd");
  for (const auto& name : open.value_or(Strings{})) {
    if (const int64_t number = to_integer(name).value_or(-1); number >= first) {
      close(static_cast<int>(number));
    }
  }
}

void silence(int descriptor) {
  auto null = open_file("/dev/null", O_RDWR);
  if (!null) return;
  if (null->get() == descriptor) {
    fcntl(null->release(), F_SETFD, 0);
  } else {
    dup2(null->get(), descriptor);
  }
}

sigset_t block_signals() {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  return before;
}

std::optional<int> wait_until(pid_t child, Clock::time_point deadline) {
  const Fd handle(static_cast<int>(syscall(SYS_pidfd_open, child, 0)));
  for (;;) {
    int status = 0;
    const pid_t ended = waitpid(child, &status, WNOHANG);
    if (ended == child) return status;
    if (ended < 0 && errno != EINTR) return W_EXITCODE(127, 0);
    const auto left = std::chrono::ceil<Milliseconds>(deadline - Clock::now());
    if (left <= 0ms) break;
    wait_readable(handle.get(), handle ? left : 2ms);  // kernels before 5.3 have no handle
  }
  kill(child, SIGKILL);
  wait_readable(handle.get(), 200ms);
  waitpid(child, nullptr, WNOHANG);
  return std::nullopt;
}

Result<Finished> run_command(const Command& command) {
  std::array<Fd, 3> streams;
  for (auto& stream : streams) {
    stream = TRY(memory_file(&stream == streams.data() ? command.input : ""));
  }
  if (command.output >= 0) streams[1] = Fd(fcntl(command.output, F_DUPFD_CLOEXEC, 0));
  const pid_t child = TRY(spawn(command, streams));
  const auto status = wait_until(child, Clock::now() + command.limit);
  if (!status) return timed_out(command.arguments[0], command.limit);
  Finished finished;
  finished.status = exit_code(*status);
  if (command.output < 0) finished.output = TRY(read_back(streams[1]));
  finished.errors = TRY(read_back(streams[2]));
  return finished;
}

Result<Conversation> Conversation::start(const Strings& arguments, const Environment& environment,
                                         int errors) {
  Pipe ends = TRY(make_socket_pair());
  Conversation conversation;
  conversation.name_ = arguments[0];
  conversation.socket_ = std::move(ends.read);
  const std::array<Fd, 3> streams{
      Fd(fcntl(ends.write.get(), F_DUPFD_CLOEXEC, 0)), std::move(ends.write),
      errors < 0 ? TRY(open_file("/dev/null", O_WRONLY)) : Fd(fcntl(errors, F_DUPFD_CLOEXEC, 0))};
  conversation.child_ = TRY(spawn({arguments, environment}, streams));
  return conversation;
}

Result<std::string> Conversation::ask(std::string_view line, Seconds limit) {
  const auto start = Clock::now();
  timeval patience{limit.count(), 0};
  setsockopt(socket_.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  std::string answer = exchange_lines(socket_.get(), line);
  patience = {};
  setsockopt(socket_.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  if (!answer.empty()) return answer;
  const bool late = Clock::now() - start >= limit - 1s;
  end(late ? 0s : 1s);
  return late ? timed_out(name_, limit) : fail("{} ended without an answer", name_);
}

int Conversation::end(Milliseconds patience) {
  socket_ = Fd();
  return child_ > 0
             ? exit_code(
                   wait_until(std::exchange(child_, -1), Clock::now() + patience).value_or(SIGKILL))
             : 0;
}

std::string exchange_lines(int socket, std::string_view line) {
  while (!line.empty()) {
    const ssize_t sent = TEMP_FAILURE_RETRY(send(socket, line.data(), line.size(), MSG_NOSIGNAL));
    if (sent < 0) return {};
    line.remove_prefix(sent);
  }
  return read_line(socket);
}

Result<int> run_attached(const Strings& arguments, const Environment& environment) {
  const pid_t child = TRY(spawn({arguments, environment}, {}));
  return exit_code(wait_until(child, Clock::now() + 10'000 * 24h).value_or(SIGKILL));
}

Result<std::string> output_of(const Command& command) {
  Finished finished = TRY(run_command(command));
  if (finished.status == 0) return std::move(finished.output);
  const Strings lines = split(finished.errors.empty() ? finished.output : finished.errors, "\n");
  return fail("{} failed: {}", base_name(command.arguments[0]),
              lines.empty() ? text("exit code {}", finished.status) : lines.back());
}

Result<std::string> run_forked(const std::function<Result<std::string>()>& work,
                               Milliseconds limit) {
  const Fd answer = TRY(memory_file(""));
  const pid_t child = fork();
  if (child < 0) return cannot("start", "a process");
  if (child == 0) {
    Fields reply;
    try {
      const auto result = work();
      if (result) reply.add("value", *result);
      if (!result)
        reply.add("error", result.error().message).add_number("code", result.error().code);
    } catch (const std::exception& error) {
      reply.add("error", error.what());
    }
    _exit(write_all(answer.get(), reply.encode(), "") ? 0 : 1);
  }
  const auto status = wait_until(child, Clock::now() + limit);
  if (!status) return timed_out("the work", limit);
  if (WIFSIGNALED(*status)) return fail("the worker was killed by signal {}", WTERMSIG(*status));
  const Fields reply = TRY(Fields::decode(TRY(read_back(answer)), "a worker's answer"));
  if (auto value = reply.find("value")) return *value;
  return Failure(Error{reply.get("error"), static_cast<int>(reply.number("code"))});
}

void run_detached(const std::function<void()>& work, Milliseconds patience) {
  auto done = make_pipe();
  const pid_t middle = done ? fork() : -1;
  if (middle < 0) return;
  if (middle == 0) {
    // slurmd kills the epilog's process group, and waits on whatever holds its output open.
    setsid();
    if (fork() != 0) _exit(0);
    for (int stream = 0; stream < 3; ++stream) silence(stream);
    dup2(done->write.get(), STDERR_FILENO + 1);
    close_from(STDERR_FILENO + 2);
    work();
    _exit(0);
  }
  done->write = Fd();
  waitpid(middle, nullptr, 0);
  wait_readable(done->read.get(), patience);
}

}  // namespace stagehand
