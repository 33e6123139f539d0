// Hands out the stretches of a large file to the streams that copy it. Safe for threads.
#pragma once

#include <algorithm>
#include <mutex>
#include <optional>
#include <set>
#include <utility>

#include "sys/result.hpp"

namespace stagehand {

inline constexpr uint64_t kStretch = 32U << 20U;  // long enough for read-ahead to pay

class Stretches {
 public:
  explicit Stretches(uint64_t size) : size_(size) {}

  std::optional<uint64_t> take() {
    const std::lock_guard lock(mutex_);
    if (next_ >= size_) return std::nullopt;
    busy_.insert(next_);
    return std::exchange(next_, next_ + kStretch);
  }
  // Gives how far the file is done, with no gap.
  uint64_t finish(uint64_t start) {
    const std::lock_guard lock(mutex_);
    busy_.erase(start);
    return busy_.empty() ? next_ : *busy_.begin();
  }
  // The file has shrunk.
  void cut_at(uint64_t size) {
    const std::lock_guard lock(mutex_);
    size_ = std::min(size_, size);
  }
  void give_up(const Error& error) {
    const std::lock_guard lock(mutex_);
    outcome_ = Failure(error);
    next_ = size_;
  }
  // Once the streams have ended.
  [[nodiscard]] Result<uint64_t> size() const {
    return outcome_.map([this] { return size_; });
  }

 private:
  std::mutex mutex_;
  uint64_t size_;
  uint64_t next_ = 0;
  std::set<uint64_t> busy_;
  Result<> outcome_;
};

}  // namespace stagehand
