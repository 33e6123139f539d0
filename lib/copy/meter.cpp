#include "copy/meter.hpp"

#include <algorithm>
#include <thread>

namespace stagehand {

void Meter::moved(uint64_t bytes) {
  bytes_ += bytes;
  if (bandwidth_ == 0) return;
  const std::chrono::duration<double> cost(static_cast<double>(bytes) /
                                           static_cast<double>(bandwidth_));
  std::unique_lock lock(mutex_);
  // A pause earns only a moment's credit, so no burst follows it.
  paid_until_ = std::max(paid_until_, Clock::now() - 100ms) +
                std::chrono::duration_cast<Clock::duration>(cost);
  const auto until = paid_until_;
  lock.unlock();
  while (!stopped() && Clock::now() < until) {
    std::this_thread::sleep_until(std::min(until, Clock::now() + 100ms));
  }
}

}  // namespace stagehand
