#include "sys/helper.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "sys/process.hpp"
#include "sys/sockets.hpp"

namespace stagehand {

void Helper::start() {
  Pipe ends = make_socket_pair().value_or(Pipe{});
  child_ = ends.read ? fork() : -1;
  if (child_ > 0) socket_ = std::move(ends.write);
  if (child_ != 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(ends.read.get(), STDIN_FILENO);
  silence(STDOUT_FILENO);
  silence(STDERR_FILENO);
  close_from(STDERR_FILENO + 1);
  try {
    for (std::string line; !(line = read_line(STDIN_FILENO)).empty();) {
      line.pop_back();
      if (!write_all(STDIN_FILENO, work_(line) + "\n", "")) break;
    }
  } catch (const std::exception&) {
    _exit(1);
  }
  _exit(0);
}

bool Helper::ask(const std::string& question) {
  if (child_ == 0) start();
  if (is_busy_ || !socket_) return false;
  const std::string line = question + "\n";
  send(socket_.get(), line.data(), line.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  return is_busy_ = true;
}

std::optional<std::string> Helper::answer(Milliseconds patience) {
  pollfd waiting{socket_.get(), POLLIN, 0};
  while (is_busy_ && socket_ && poll(&waiting, 1, static_cast<int>(patience.count())) > 0) {
    std::array<char, 16384> buffer;
    const ssize_t count = read(socket_.get(), buffer.data(), buffer.size());
    if (count <= 0) break;
    received_.append(buffer.data(), count);
    if (!received_.ends_with('\n')) continue;
    is_busy_ = false;
    received_.pop_back();
    return std::exchange(received_, {});
  }
  return std::nullopt;
}

void Helper::stop() {
  socket_ = Fd();
  if (child_ > 0) wait_until(child_, Clock::now());
  child_ = -1;
}

Clock::duration Helper::processor_time() const {
  clockid_t clock = 0;
  return child_ > 0 && clock_getcpuclockid(child_, &clock) == 0 ? time_by(clock) : 0s;
}

}  // namespace stagehand
