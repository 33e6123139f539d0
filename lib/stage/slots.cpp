#include "stage/slots.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "sys/lock.hpp"
#include "sys/messages.hpp"
#include "sys/process.hpp"
#include "sys/units.hpp"

namespace stagehand {
namespace {

constexpr auto kPoll = 100ms;
constexpr auto kLongestSilence = 10s;
// What the holder tells. Any other byte starts a complaint.
constexpr char kWaiting = '.';
constexpr char kGranted = '+';

// In a sticky directory, O_CREAT is refused on another user's file.
Result<Fd> open_lock(const Dir& directory, const std::string& name) {
  constexpr int flags = O_RDWR | O_NOFOLLOW | O_NONBLOCK;
  if (auto file = directory.open_file(name, flags); file || file.error().code != ENOENT)
    return file;
  auto made = directory.open_file(name, flags | O_CREAT | O_EXCL, 0666);
  return made || made.error().code != EEXIST ? std::move(made) : directory.open_file(name, flags);
}

// Runs in the holder, whose standard input is the channel.
class Queue {
 public:
  explicit Queue(const Dir& directory) : directory_(directory) {}

  // Each user sends one job at a time to the gate, and only the job at the gate looks for a slot.
  // So users take turns, however many jobs each has waiting.
  Result<Fd> wait(int slots) {
    const Fd turn = TRY(first_free({text("user.{}", getuid())}));
    if (waited_) pause(3 * kPoll);  // another user's job, if one waits, reaches the gate first
    const Fd gate = TRY(first_free({"gate"}));
    Strings names;
    for (int slot = 0; slot < slots; ++slot) names.push_back(text("slot.{}", slot));
    return first_free(names);
  }

  // Ends the holder as soon as the job has gone.
  static void pause(Milliseconds time) {
    pollfd channel{STDIN_FILENO, POLLIN, 0};
    if (poll(&channel, 1, static_cast<int>(time.count())) > 0) _exit(0);
  }

 private:
  Result<Fd> first_free(const Strings& names) {
    for (;; waited_ = true) {
      for (const auto& name : names) {
        Fd file = TRY(open_lock(directory_, name));
        auto lock = take_lock(std::move(file), directory_.path_of(name), Waiting::give_up);
        if (lock || lock.error().code != EWOULDBLOCK) return lock;
      }
      best_effort(write_all(STDIN_FILENO, {&kWaiting, 1}, ""));
      pause(kPoll);
    }
  }

  const Dir& directory_;
  bool waited_ = false;
};

[[noreturn]] void hold_slot(const std::string& path, int slots, const Fd& channel) {
  dup2(channel.get(), STDIN_FILENO);
  close_from(STDIN_FILENO + 1);
  umask(0);
  const auto slot =
      Dir::open(path).and_then([&](const Dir& directory) { return Queue(directory).wait(slots); });
  best_effort(
      write_all(STDIN_FILENO, slot ? std::string{kGranted} : slot.error().message + "\n", ""));
  for (;;) Queue::pause(1h);
}

}  // namespace

Slot::Slot(const std::string& directory, int slots, Milliseconds patience,
           const std::atomic<bool>* stop) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  channel_ = Fd(ends[0]);
  if (const Fd theirs(ends[1]); (holder_ = fork()) == 0) hold_slot(directory, slots, theirs);

  const auto start = Clock::now();
  std::string problem;
  bool told = false;
  for (auto heard = start; holder_ > 0 && problem.empty() && (stop == nullptr || !*stop);) {
    pollfd waiting{channel_.get(), POLLIN, 0};
    if (poll(&waiting, 1, kPoll.count()) > 0) {
      char byte = 0;
      if (read(channel_.get(), &byte, 1) != 1) break;
      if (byte == kGranted) return;
      if (byte != kWaiting) problem = byte + std::string(trim(read_line(channel_.get())));
      heard = Clock::now();
      if (problem.empty() && heard - start > 500ms && !std::exchange(told, true)) {
        say(text("waiting for a transfer slot: the site allows {} at once",
                 count_of(slots, "large transfer")));
      }
    }
    if (Clock::now() - heard > kLongestSilence) problem = directory + " does not answer";
    if (Clock::now() - start > patience) {
      problem = "no slot became free in " + format_time(std::chrono::ceil<Seconds>(patience));
    }
  }
  if (!problem.empty()) warn("going ahead without a transfer slot: " + problem);
  release();
}

void Slot::release() {
  // The holder ends when the channel closes. One that hangs is killed.
  channel_ = Fd();
  if (holder_ > 0) wait_until(std::exchange(holder_, -1), Clock::now() + 200ms);
}

}  // namespace stagehand
