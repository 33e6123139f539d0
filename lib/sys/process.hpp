// Child processes with a time limit. No shell is ever involved.
#pragma once

#include <sys/types.h>

#include <array>
#include <csignal>
#include <functional>
#include <optional>
#include <vector>

#include "sys/clock.hpp"
#include "sys/environment.hpp"
#include "sys/fd.hpp"

namespace stagehand {

// A null-terminated view of the strings, for exec.
std::vector<char*> c_strings(const Strings& strings);
// The first executable of that name on a search path such as $PATH.
std::optional<std::string> find_program(const std::string& name, std::string_view search_path);
// Closes every descriptor from `first` up.
void close_from(int first);
void silence(int descriptor);
// Those by which a person or a scheduler ends a job.
inline constexpr std::array kEndingSignals{SIGTERM, SIGINT, SIGHUP, SIGQUIT};

// Blocks every signal, and gives the mask from before.
sigset_t block_signals();
// As a shell gives it, for a status from waitpid.
int exit_code(int status);

// The wait status. At the deadline the child is killed and abandoned, since a process that is
// stuck in a file system may never die.
std::optional<int> wait_until(pid_t child, Clock::time_point deadline);

struct Command {
  Strings arguments;                         // the first is looked up on $PATH
  std::optional<Environment> environment{};  // default: ours
  std::string input{};
  Milliseconds limit = 60s;
  int output = -1;          // a descriptor that takes its standard output, which is then not kept
  std::string directory{};  // default: ours
};

struct Finished {
  int status = 0;  // the exit code, or 128 plus the signal
  std::string output;
  std::string errors;
};

// Fails only if the program could not start or ran out of time (ETIMEDOUT).
Result<Finished> run_command(const Command& command);
// Its output, if it succeeds; otherwise an error that quotes its complaint.
Result<std::string> output_of(const Command& command);

// A program that reads and writes lines on one socket. It should end when that closes.
class Conversation {
 public:
  // `errors` takes its standard error, which is otherwise dropped.
  static Result<Conversation> start(const Strings& arguments, const Environment& environment,
                                    int errors = -1);
  [[nodiscard]] int socket() const { return socket_.get(); }

  // Its answer. At the limit the program is killed.
  Result<std::string> ask(std::string_view line, Seconds limit);
  // Leaves the program running, for whoever has the socket to talk to.
  Fd release() { return std::move(socket_); }
  // Closes the socket, and waits a moment for the program. Gives its exit code.
  int end(Milliseconds patience = 1s);

 private:
  std::string name_;
  pid_t child_ = -1;
  Fd socket_;
};

// Sends a line on a socket, and gives the one that comes back: empty if none does.
std::string exchange_lines(int socket, std::string_view line);

// With our own standard streams, and no time limit. Gives the exit code, or 128 plus the signal.
Result<int> run_attached(const Strings& arguments, const Environment& environment);

// Runs `work` in a forked copy of this single-threaded process, so that a hang or a crash in it
// ends only that copy. Fails with ETIMEDOUT at the limit.
Result<std::string> run_forked(const std::function<Result<std::string>()>& work,
                               Milliseconds limit);

// Runs `work` in a process that outlives this one, and waits for it no longer than `patience`.
void run_detached(const std::function<void()>& work, Milliseconds patience);

}  // namespace stagehand
