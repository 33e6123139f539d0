// What a job has used on this node, and what to ask for next time.
#pragma once

#include <sys/types.h>

#include <map>
#include <thread>

#include "gpu/node/allocation.hpp"
#include "job/supervisor.hpp"
#include "stage/transfer.hpp"

namespace stagehand {

struct Usage {
  uint64_t memory = 0;  // without the page cache
  uint64_t scratch = 0;
  std::optional<uint64_t> gpu_memory{};
  std::optional<int64_t> gpu_busy{};  // in percent
  uint64_t asked = 0;                 // for memory; 0 if that is not known
  bool is_typical = false;            // the job has done its work, and all of that was seen
  bool ran_out = false;
  uint64_t bound = 0;  // on memory, where a peak may have been missed
};

std::string receipt_for(const Usage& usage);

// Tells the job's meter of a task that is no descendant of the supervisor.
void note_task(const Workspace& workspace, pid_t task);

// The meter also keeps the run's reservation up to date, and leaves the note of a job that is
// running.
class UsageMeter {
 public:
  UsageMeter(const Job& job, const Supervisor& supervisor, const Environment& environment);

  // When the task has ended with this wait status.
  Usage finish(int status);

 private:
  void run(const std::stop_token& stop);
  void measure_memory();
  void measure_scratch();
  void measure_gpus();

  const Job& job_;
  const Supervisor& supervisor_;
  Allocation allocation_;
  Usage usage_;
  Clock::duration last_walk_{};
  std::vector<int64_t> busy_;
  size_t tasks_read_ = 0;       // bytes of their list
  std::map<pid_t, int> tasks_;  // and how often each was seen
  bool missed_a_task_ = false;
  std::jthread thread_;
};

}  // namespace stagehand
