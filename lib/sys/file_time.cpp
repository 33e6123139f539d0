#include "sys/file_time.hpp"

#include <thread>
#include <utility>

namespace stagehand {
namespace {

constexpr int64_t kKernelTick = 10'000'000;

// The largest power of ten, up to a second, of which the time is a multiple.
int64_t unit_of(int64_t time) {
  int64_t unit = kNanosecondsASecond;
  while (time % unit != 0) unit /= 10;
  return unit;
}

}  // namespace

int64_t tick_of(int64_t changed) {
  return unit_of(changed) == kNanosecondsASecond ? kNanosecondsASecond : kKernelTick;
}

int64_t last_change(const FileInfo& info) {
  constexpr int64_t most_skew = 300 * kNanosecondsASecond;  // that munge allows
  return info.modified <= wall_clock() + most_skew ? std::max(info.changed, info.modified)
                                                   : info.changed;
}

// The server's clock may be a little behind this node's, or a tick ahead.
bool outlast_tick(int64_t time, int64_t tick) {
  const int64_t age = wall_clock() - time;
  const int64_t left = tick + std::max(kKernelTick, tick / 10) - age;
  if (age < -tick || left <= 0) return false;
  std::this_thread::sleep_for(std::chrono::nanoseconds(left));
  return true;
}

Result<bool> changes_within_tick(const Fd& file, const std::string& path, FileInfo& info) {
  if (!outlast_tick(info)) return false;
  const FileInfo now = TRY(fresh_info_of(file.get(), path));
  return !std::exchange(info, now).same_version(now);
}

// No program can set a ctime, so that shows what the file system keeps.
bool has_time(const FileInfo& copy, int64_t given) {
  return copy.modified <= given &&
         given - copy.modified < std::min(unit_of(copy.modified), unit_of(copy.changed));
}

}  // namespace stagehand
