#include "job/nodes/launcher_hold.hpp"

#include <poll.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>

#include "store/hub_talk.hpp"

namespace stagehand {
namespace {

constexpr int kBetweenLooks = 20;  // ms

// A traced process stops for each signal, until that is passed on.
void let_run(pid_t launcher) {
  siginfo_t signal{};
  while (ptrace(PTRACE_GETSIGINFO, launcher, nullptr, &signal) == 0) {
    const bool is_event = signal.si_code > 0 && signal.si_code / 256 == PTRACE_EVENT_STOP;
    if (is_event && signal.si_signo != SIGTRAP) {
      ptrace(PTRACE_LISTEN, launcher, nullptr, nullptr);
    } else {
      ptrace(PTRACE_CONT, launcher, nullptr, static_cast<intptr_t>(is_event ? 0 : signal.si_signo));
    }
  }
}

// The trace ends with the thread.
void hold(const Fd& caller, pid_t task, const std::stop_token& stop) {
  const auto launcher = static_cast<pid_t>(to_integer(trim(read_line(caller.get()))).value_or(0));
  // Nothing follows the task itself but the return of the results, which gathers them.
  const bool is_held = launcher == task || ptrace(PTRACE_SEIZE, launcher, nullptr, nullptr) == 0;
  best_effort(write_all(caller.get(), is_held ? "held\n" : "\n", "the answer"));
  pollfd end{caller.get(), POLLIN, 0};
  while (!stop.stop_requested() && poll(&end, 1, kBetweenLooks) <= 0) let_run(launcher);
}

}  // namespace

LauncherHold::LauncherHold(const Workspace& workspace, pid_t task) : task_(task) {
  const std::string address = workspace.directory().path_of(kHoldName);
  unlink(address.c_str());
  door_ = listen_at(address).value_or(Fd());
  if (door_) doorman_ = std::jthread(std::bind_front(&LauncherHold::attend, this));
}

void LauncherHold::attend(const std::stop_token& stop) {
  const std::stop_callback close(stop, [this] { shutdown(door_.get(), SHUT_RDWR); });
  while (!stop.stop_requested()) {
    Fd caller(accept4(door_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!caller && errno != EINTR && errno != ECONNABORTED) break;
    if (!caller) continue;
    holders_.remove_if([](const Holder& holder) { return holder.has_ended.load(); });
    Holder& holder = holders_.emplace_back();
    holder.thread =
        std::jthread([this, &holder, caller = std::move(caller)](const std::stop_token& enough) {
          hold(caller, task_, enough);
          holder.has_ended = true;
        });
  }
  shutdown(door_.get(), SHUT_RDWR);
}

}  // namespace stagehand
