// How busy a job's GPUs are, and whether they can run the libraries that it loads.
#pragma once

#include <map>
#include <thread>

#include "config/config.hpp"
#include "gpu/job_check.hpp"
#include "gpu/node/allocation.hpp"
#include "job/receipt/usage.hpp"
#include "sys/helper.hpp"
#include "sys/process_table.hpp"

namespace stagehand {

class GpuTally {
 public:
  // A sample stands for the time since the last one.
  void add(const std::vector<DriverGpu>& gpus, Clock::duration time);
  // A GPU counts as unused only if the samples cover the run.
  [[nodiscard]] std::vector<GpuUse> uses(Clock::duration run) const;
  // For how long none has been busy; zero if the driver does not tell.
  [[nodiscard]] Clock::duration idle() const { return idle_; }

 private:
  struct Sums {
    uint64_t first_memory = 0;
    uint64_t most_memory = 0;
    Clock::duration measured{};
    Clock::duration busy{};
  };
  std::vector<Sums> sums_;
  Clock::duration idle_{};
};

// A sick GPU or a file server can hang whoever asks, so helpers do that.
class GpuWatch {
 public:
  GpuWatch(const GpuJob& job, std::optional<Seconds> idle_warning);

  // `said` has the digests of the warnings that the job has had.
  void sample(const std::map<pid_t, ProcessUse>& processes, const std::string& said);
  std::vector<GpuUse> finish(bool has_failed, const std::string& said);
  [[nodiscard]] std::vector<pid_t> helpers() const {
    return {driver_.process(), libraries_.process()};
  }

 private:
  void sample_driver();
  void warn_of_libraries(Milliseconds patience);
  void warn_aside(std::string message);

  Allocation allocation_;
  std::optional<Seconds> idle_warning_;
  bool judges_libraries_;
  Helper driver_;
  Helper libraries_;
  GpuTally tally_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_sample_ = start_;
  std::optional<Clock::duration> cost_of_waking_;
  std::set<uint64_t> judged_;  // sizes of code; processes with the same have the same libraries
  std::vector<std::jthread> warnings_;
};

}  // namespace stagehand
