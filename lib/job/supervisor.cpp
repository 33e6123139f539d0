#include "job/supervisor.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <thread>

#include "sys/process.hpp"
#include "sys/process_table.hpp"

namespace stagehand {
namespace {

// Slurm may signal a job's processes one by one.
constexpr auto kWitnessDelay = 200ms;
constexpr auto kWitnessMemory = 2s;
// For a pipeline that is draining, and for a program that saves its state when it is told to end.
constexpr auto kGrace = 200ms;
constexpr auto kGraceToSave = 2s;

sigset_t all_signals() {
  sigset_t all;
  sigfillset(&all);
  return all;
}

[[noreturn]] void die_of(int number) {
  const rlimit none{0, 0};  // the core worth having is the task's
  setrlimit(RLIMIT_CORE, &none);
  prctl(PR_SET_DUMPABLE, 0);
  (void)signal(number, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, number);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  (void)raise(number);
  _exit(128 + number);
}

}  // namespace

bool exited_by_choice(int status) { return WIFEXITED(status) && WEXITSTATUS(status) < 128; }

Supervisor::Supervisor(pid_t task) : task_(task) {
  (void)signal(SIGCHLD, SIG_DFL);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  start_witness();
  const sigset_t all = all_signals();
  signals_ = Fd(signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK));
}

Supervisor::~Supervisor() { stop_witness(); }

// Whether a signal also reached the task depends on the sender and on Slurm's process tracking.
// An idle sibling of the task gets exactly those that did.
void Supervisor::start_witness() {
  auto pipe = make_pipe();
  witness_ = pipe ? fork() : -1;
  if (witness_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(pipe->write.get(), 0);
    close_from(1);
    for (const sigset_t all = all_signals();;) {
      const int number = sigwaitinfo(&all, nullptr);
      const auto byte = static_cast<char>(number);
      if (number > 0 && write(0, &byte, 1) != 1) _exit(0);
    }
  }
  if (witness_ > 0) witness_reports_ = std::move(pipe->read);
}

void Supervisor::stop_witness() {
  if (witness_ <= 0) return;
  kill(witness_, SIGKILL);
  waitpid(std::exchange(witness_, -1), nullptr, 0);
}

std::vector<int> Supervisor::wait_for_signals(int also, Milliseconds patience) {
  std::array<pollfd, 3> watched{
      {{signals_.get(), POLLIN, 0}, {witness_reports_.get(), POLLIN, 0}, {also, POLLIN, 0}}};
  poll(watched.data(), watched.size(), static_cast<int>(patience.count()));
  if (watched[1].revents != 0) {
    std::array<char, 64> numbers;
    const ssize_t count = read(witness_reports_.get(), numbers.data(), numbers.size());
    if (count == 0) witness_reports_ = Fd();
    for (ssize_t i = 0; i < count; ++i) witnessed_.push_back({numbers[i], Clock::now()});
  }
  std::vector<int> received;
  const std::lock_guard reading(reading_mutex_);
  for (signalfd_siginfo info{}; read(signals_.get(), &info, sizeof info) == sizeof info;) {
    const auto number = static_cast<int>(info.ssi_signo);
    // Our own SIGPIPE and the like are not meant for the task.
    if (number == SIGCHLD || static_cast<pid_t>(info.ssi_pid) == getpid()) continue;
    received.push_back(number);
  }
  // Slurm sends CONT before TERM, but the kernel hands them over by number.
  std::ranges::stable_partition(received, [](int number) { return number == SIGCONT; });
  for (const int number : received) note_ending(number);
  return received;
}

void Supervisor::note_ending(int number) {
  const int64_t now = wall_clock();
  if (number == SIGCONT) continued_ = now;
  if (number != SIGTERM) return;
  const std::lock_guard lock(endings_mutex_);
  const int64_t continued = continued_.exchange(0);
  endings_.push_back({now - continued < kNanosecondsASecond ? continued : now, now});
  orphan_ended_cleanly_ = false;
}

bool Supervisor::has_unread_signal() const {
  const std::lock_guard reading(reading_mutex_);
  sigset_t pending;
  sigpending(&pending);
  return sigismember(&pending, SIGCONT) == 1 || sigismember(&pending, SIGTERM) == 1;
}

bool Supervisor::may_be_ending() const {
  return has_unread_signal() || wall_clock() - continued_ < kNanosecondsASecond;
}

Ending Supervisor::ending(int64_t by) const {
  const std::lock_guard lock(endings_mutex_);
  Ending last;
  for (const Ending& ending : endings_) {
    if (ending.began <= by) last = ending;
  }
  return last;
}

// Gives whether any child is left.
bool Supervisor::reap() {
  for (;;) {
    int status = 0;
    // Other threads wait for their own children.
    const pid_t child = waitpid(-1, &status, WNOHANG | __WNOTHREAD);
    if (child <= 0) return child == 0;
    if (child == task_) status_ = status;
    if (child != task_ && child != witness_ && exited_by_choice(status))
      orphan_ended_cleanly_ = true;
    if (child == witness_) witness_ = -1;
  }
}

void Supervisor::prepare(const std::function<void()>& work, const std::function<void()>& abandon) {
  auto done = make_pipe();
  if (!done) return work();
  std::atomic<bool> finished = false;
  const std::jthread worker([&] {
    work();
    finished = true;
    done->write = Fd();
  });
  while (!finished) {
    for (const int number : wait_for_signals(done->read.get(), 1h)) {
      if (std::ranges::count(kEndingSignals, number) == 0) {
        kept_.push_back(number);
        continue;
      }
      kill(task_, SIGKILL);
      if (abandon) abandon();
      die_of(number);
    }
  }
  witnessed_.clear();
}

void Supervisor::pass_on() {
  const auto now = Clock::now();
  std::erase_if(undecided_, [&](const Received& ours) {
    const auto twin = std::ranges::find(witnessed_, ours.number, &Received::number);
    if (twin != witnessed_.end()) {
      witnessed_.erase(twin);
      return true;
    }
    if (now - ours.time < kWitnessDelay) return false;
    if (const std::lock_guard lock(endings_mutex_); ours.number == SIGTERM)
      endings_.back().struck = wall_clock();
    kill(task_, ours.number);
    return true;
  });
  std::erase_if(witnessed_, [&](const Received& seen) { return now - seen.time > kWitnessMemory; });
  // Unstaged, the script would have set its trap by the time that these came.
  std::erase_if(kept_, [&](int number) {
    if (number != SIGUSR1 && number != SIGUSR2 && number < SIGRTMIN) return true;
    return has_started(task_) && catches_signal(task_, number) && kill(task_, number) == 0;
  });
}

int Supervisor::wait_for_task(Doubt doubt) {
  for (reap(); !status_; reap()) {
    pass_on();
    const bool busy = !undecided_.empty() || !witnessed_.empty() || !kept_.empty();
    for (const int number : wait_for_signals(-1, busy ? 20ms : Milliseconds(1h))) {
      undecided_.push_back({number, Clock::now()});
    }
  }
  // The signal that ended the task, or a program that it waited for, may be on its way to us.
  const bool may_be_struck = doubt == Doubt::any_end || WIFSIGNALED(status_.value_or(0));
  wait_for_signals(
      -1, may_be_struck && wall_clock() - ending().struck > kNanosecondsASecond ? 20ms : 0ms);
  while (may_be_ending()) wait_for_signals(-1, 20ms);
  return status_.value_or(0);
}

void Supervisor::end_descendants(const std::function<void()>& before_killing) {
  stop_witness();
  const auto start = Clock::now();
  const auto may_be_saving = [&] {
    return ending().began != 0 && Clock::now() - start < kGraceToSave &&
           std::ranges::any_of(
               descendants_of(getpid()), [](pid_t pid) { return catches_signal(pid, SIGTERM); });
  };
  while (reap() && (Clock::now() - start < kGrace || may_be_saving())) wait_for_signals(-1, 20ms);
  if (before_killing) before_killing();
  // A process that is stuck in a file system does not die, and is not waited for.
  for (const auto until = Clock::now() + 2s; reap() && Clock::now() < until;) {
    for (const pid_t pid : descendants_of(getpid())) kill(pid, SIGKILL);
    wait_for_signals(-1, 20ms);
  }
}

void Supervisor::exit_like(int status, int code) {
  if (WIFSIGNALED(status)) die_of(WTERMSIG(status));
  _exit(WEXITSTATUS(status) != 0 ? WEXITSTATUS(status) : code);
}

}  // namespace stagehand
