// What a job has used on its first node.
#pragma once

#include <vector>

#include "sys/clock.hpp"
#include "sys/strings.hpp"

namespace stagehand {

struct GpuUse {
  uint64_t memory = 0;            // at its peak
  std::optional<int64_t> busy{};  // in percent, if the driver tells
  bool was_used = true;           // unless that is certain
};

// A directory, file or Python environment on a file server that the job kept waiting for.
struct SlowRead {
  std::string path;
  int64_t waited = 0;         // seconds
  std::string option{};       // that would stage it, as a shell takes it; empty if the job may not
  bool is_unchanged = false;  // all of it was looked at

  static void members(auto& self, auto each) {
    each("path", self.path);
    each("waited", self.waited);
    each("option", self.option);
    each("unchanged", self.is_unchanged);
  }
};

struct Usage {
  Seconds time{};
  uint64_t memory = 0;  // without the page cache
  uint64_t scratch = 0;
  double cpu_seconds = 0;
  double cpus = 0;  // at their peak
  std::vector<GpuUse> gpus{};
  std::vector<SlowRead> slow_reads{};

  bool succeeded = false;
  bool is_whole = false;    // all of the job's tasks were seen, on its only node
  bool ran_to_end = false;  // nothing stopped it, and no task can have failed
  bool memory_is_sure = false;
  bool cpus_are_sure = false;
  bool ran_out = false;
  uint64_t bound = 0;  // on memory, where a peak may have been missed
};

// A job's time and its limit, by Slurm's count.
struct TimeLimit {
  Seconds used;
  Seconds limit;
};

}  // namespace stagehand
