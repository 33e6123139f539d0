#include "copy/marker_order.hpp"

#include <algorithm>

#include "sys/lease.hpp"

namespace stagehand {

void MarkerOrder::missed(const FileInfo& info) {
  // A later chmod or rename moves the ctime, and a program may set the other time ahead.
  const int64_t closed = std::min(info.modified, info.changed);
  std::atomic<int64_t>& first = first_missed_.at(rank_of(info));
  for (int64_t known = first; closed < known && !first.compare_exchange_weak(known, closed);) {
  }
}

bool MarkerOrder::holds_back(const std::string& path, const FileInfo& info) {
  const bool waits = std::any_of(first_missed_.begin(), first_missed_.begin() + rank_of(info),
                                 [&](const auto& first) { return first <= info.changed; }) &&
                     !is_being_written(path);
  if (waits) has_held_back_ = true;
  return waits;
}

}  // namespace stagehand
