// The live state of one transfer, shared by its threads and by whoever watches it.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <mutex>

#include "sys/clock.hpp"

namespace stagehand {

class Meter {
 public:
  // `stop` is set by whoever wants the transfer to end early. A bandwidth of 0 is no limit.
  explicit Meter(const std::atomic<bool>* stop = nullptr, uint64_t bandwidth = 0)
      : stop_(stop), bandwidth_(bandwidth) {}

  // Counts the bytes, and waits as long as the bandwidth limit asks.
  void moved(uint64_t bytes);
  // How much to move at a time, so that a low limit is kept smoothly.
  [[nodiscard]] size_t largest_step(size_t most) const {
    return bandwidth_ == 0 ? most : std::clamp<size_t>(bandwidth_ / 16 / 4096 * 4096, 4096, most);
  }
  void finished_file() { ++files_; }

  [[nodiscard]] bool stopped() const { return stop_ != nullptr && stop_->load(); }
  [[nodiscard]] uint64_t bytes() const { return bytes_; }
  [[nodiscard]] uint64_t files() const { return files_; }

 private:
  const std::atomic<bool>* stop_;
  uint64_t bandwidth_;
  std::atomic<uint64_t> bytes_ = 0;
  std::atomic<uint64_t> files_ = 0;
  std::mutex mutex_;
  Clock::time_point paid_until_ = Clock::now();
};

}  // namespace stagehand
