#include "copy/marker_order.hpp"

#include <algorithm>

#include "sys/lease.hpp"

namespace stagehand {

void MarkerOrder::missed(const FileInfo& info) {
  const auto lower = [](std::atomic<int64_t>& least, int64_t time) {
    for (int64_t known = least; time < known && !least.compare_exchange_weak(known, time);) {
    }
  };
  // A later chmod or rename moves the ctime, and a program may set the other time ahead.
  lower(first_missed_.at(rank_of(info)), std::min(info.modified, info.changed));
  lower(first_born_, info.born);
}

bool MarkerOrder::holds_back(const std::string& path, const FileInfo& info) {
  const bool waits = std::any_of(first_missed_.begin(), first_missed_.begin() + rank_of(info),
                                 [&](const auto& first) { return first <= info.changed; }) &&
                     !is_being_written(path);
  if (waits) has_held_back_ = true;
  return waits;
}

}  // namespace stagehand
