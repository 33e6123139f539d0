// Samples a job's processes on this node. It also keeps the run's reservation up to date.
#pragma once

#include <atomic>
#include <thread>

#include "job/receipt/gpu_watch.hpp"
#include "job/receipt/reads.hpp"
#include "stage/transfer.hpp"
#include "store/task_request.hpp"

namespace stagehand {

// Tells the job's meter of a task that is no descendant of the supervisor, and of the digests of
// the GPU warnings that it has had.
void note_task(const Workspace& workspace, pid_t task, const std::string& said);

class UsageMeter {
 public:
  UsageMeter(const Job& job, const TaskRequest& request, std::string said);

  // When the task has ended with this wait status. It leaves out the slow reads.
  Usage finish(int status);
  [[nodiscard]] const ReadTally& reads() const { return reads_; }

 private:
  void run(const std::stop_token& stop);
  std::vector<pid_t> live_tasks();
  std::map<pid_t, ProcessUse> measure_processes();
  void sample_files(const std::map<pid_t, ProcessUse>& processes);
  void measure_scratch();

  const Job& job_;
  std::string said_;
  Usage usage_;
  Clock::time_point start_ = Clock::now();
  ProcessTree tree_;
  GpuWatch gpus_;
  Helper files_;
  ReadTally reads_;
  Clock::time_point files_asked_ = start_;
  Clock::duration files_span_{};  // the time that the awaited sample stands for
  Clock::time_point cpus_read_ = start_;
  double cpu_seconds_;  // of the processes that were there then
  Clock::duration last_walk_{};
  size_t tasks_read_ = 0;       // bytes of their list
  std::map<pid_t, int> tasks_;  // and how often each was seen
  bool missed_a_task_ = false;
  std::atomic<bool> has_failed_ = false;
  std::jthread thread_;
};

}  // namespace stagehand
