// The check at a job's start: can the GPUs that it got run its software?
#pragma once

#include "config/gpu_settings.hpp"
#include "gpu/node/driver.hpp"
#include "gpu/software/software.hpp"
#include "sys/environment.hpp"

namespace stagehand {

struct GpuJob {
  const std::vector<Arch>& archs;  // --gpu-arch
  uint64_t memory;                 // --gpu-mem
  std::optional<GpuCheck> level;   // --gpu-check
  const GpuSettings& settings;
  const Environment& environment;  // the job's, not this process's
  const Strings& arguments;        // the task's; the first of a batch job is its script
  bool is_batch;
  std::string directory;  // the job's working directory
};

struct GpuReport {
  Strings messages;
  bool refuse = false;
};

// What cannot be told gives an empty report. Forks, so the process must have one thread.
GpuReport check_gpu_job(const GpuJob& job, const AskDriver& ask_driver = ask_nvml);

// A warning for each of the job's GPUs that cannot run a build. It forks too.
using BuildCheck = std::function<Strings(const Build&, const Environment& of_process)>;
BuildCheck check_of_builds(const GpuJob& job, const AskDriver& ask_driver = ask_nvml);

}  // namespace stagehand
