// The parent of a task, which the task should not be able to notice.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <csignal>
#include <functional>
#include <mutex>
#include <optional>
#include <vector>

#include "sys/clock.hpp"
#include "sys/fd.hpp"

namespace stagehand {

// A SIGTERM, with its times by wall_clock(). Both are 0 for none.
struct Ending {
  int64_t began = 0;
  int64_t struck = 0;  // by when the signal has reached the task
};

struct Outcome {
  int status = 0;  // the task's wait status
  bool undelivered = false;
};

// By its own choice, and not with a shell's code for a signal.
bool exited_by_choice(int status);

class Supervisor {
 public:
  // Must be made while the process has one thread, with all signals blocked since before the fork.
  explicit Supervisor(pid_t task);
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;
  ~Supervisor();

  // Runs `work` on a thread while the task waits to start. A signal that ends a job ends this
  // process and the task at once, after `abandon`. Any other is kept until the task can take it.
  void prepare(const std::function<void()>& work, const std::function<void()>& abandon = {});
  // Passes on the signals that only this process got, until the task ends. Gives its wait status.
  // `doubt` says after which ends it is worth a moment to see whether a signal was the cause.
  enum class Doubt : uint8_t { death_by_signal, any_end };
  int wait_for_task(Doubt doubt = Doubt::death_by_signal);
  // Ends what the task left running, so that nothing writes during delivery.
  void end_descendants(const std::function<void()>& before_killing = {});

  [[nodiscard]] bool has_children() { return reap(); }

  // The last that began by then; an earlier one may have been only a warning. For any thread.
  [[nodiscard]] Ending ending(int64_t by = INT64_MAX) const;
  // Whether a signal that bears on that has come, and is not counted yet. For any thread.
  [[nodiscard]] bool has_unread_signal() const;
  // The same, or Slurm has just sent the SIGCONT that comes before its SIGTERM.
  [[nodiscard]] bool may_be_ending() const;
  // Whether a process that the task left behind has ended by its own choice since the last SIGTERM.
  [[nodiscard]] bool orphan_ended_cleanly() const { return orphan_ended_cleanly_; }

  // Exits as the task did, or with `code` if the task succeeded.
  [[noreturn]] static void exit_like(int status, int code);

 private:
  struct Received {
    int number;
    Clock::time_point time;
  };

  void start_witness();
  void stop_witness();
  std::vector<int> wait_for_signals(int also, Milliseconds patience);
  void note_ending(int number);
  bool reap();
  void pass_on();

  pid_t task_;
  std::optional<int> status_;
  Fd signals_;
  pid_t witness_ = -1;
  Fd witness_reports_;
  std::vector<Received> undecided_;  // ours, which the witness may yet report
  std::vector<Received> witnessed_;  // the witness's, which we may yet get
  std::vector<int> kept_;            // from before the task started
  std::atomic<int64_t> continued_ = 0;
  mutable std::mutex reading_mutex_;  // from reading signals until they are counted
  mutable std::mutex endings_mutex_;
  std::vector<Ending> endings_;
  bool orphan_ended_cleanly_ = false;
};

}  // namespace stagehand
