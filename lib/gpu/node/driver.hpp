// What NVIDIA's driver says of this node's GPUs, through NVML.
#pragma once

#include <functional>

#include "gpu/models/gpu_models.hpp"
#include "sys/clock.hpp"

namespace stagehand {

struct DriverGpu {
  GpuModel model;
  std::string uuid{};          // "GPU-..." or "MIG-..."
  int64_t device_number = -1;  // N of /dev/nvidiaN; a MIG instance has its parent's
  uint64_t memory_used = 0;
  int64_t busy = -1;  // in percent, of the last second; -1 if the driver does not tell
};

struct Driver {
  std::string version{};  // "550.54.14"
  int64_t cuda = 0;       // the newest CUDA that it knows, 12040 for 12.4; 0 if it did not say
  // Those that this process may use. A GPU that is split by MIG appears as its instances.
  std::vector<DriverGpu> gpus{};
};

using AskDriver = std::function<Result<Driver>()>;
// A function of NVML by its name, or null.
using FindFunction = std::function<void*(const char* name)>;

// Without persistence mode, each GPU takes about a second to wake.
inline constexpr Milliseconds kDriverLimit = 5s;

// Runs in a child process, since a sick GPU can hang or crash whoever asks.
Result<Driver> read_driver(const FindFunction& find, Milliseconds limit);
// The same, with the installed library.
Result<Driver> ask_nvml();

// For a helper process that asks again and again, and keeps the driver awake.
Result<std::string> poll_nvml();
Result<Driver> decode_driver(const std::string& encoded);

}  // namespace stagehand
