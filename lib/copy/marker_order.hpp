// A tiny file such as DONE tells that the files before it are complete. So it is published only
// after the larger files that were closed before it, and not if one of those is missing.
#pragma once

#include <array>
#include <atomic>

#include "sys/dir.hpp"

namespace stagehand {

// Safe for threads.
class MarkerOrder {
 public:
  // Files go by rank: first the larger ones, then the tiny, then the empty.
  static constexpr int kRanks = 3;
  static int rank_of(const FileInfo& info) { return info.size > 256 ? 0 : info.size > 0 ? 1 : 2; }

  // This file has not arrived.
  void missed(const FileInfo& info);
  // A file that is still open, such as a log, marks nothing.
  bool holds_back(const std::string& path, const FileInfo& info);
  [[nodiscard]] bool has_held_back() const { return has_held_back_; }
  // When the oldest of the missed files was made.
  [[nodiscard]] int64_t missed_since() const { return first_born_; }

 private:
  std::array<std::atomic<int64_t>, kRanks> first_missed_{INT64_MAX, INT64_MAX, INT64_MAX};
  std::atomic<int64_t> first_born_ = INT64_MAX;
  std::atomic<bool> has_held_back_ = false;
};

}  // namespace stagehand
