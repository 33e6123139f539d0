// Time, as it is measured here.
#pragma once

#include <chrono>
#include <cstdint>
#include <ctime>

namespace stagehand {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::seconds;
using Milliseconds = std::chrono::milliseconds;

inline constexpr int64_t kNanosecondsASecond = 1'000'000'000;

// Nanoseconds since 1970 by this node's clock, as in FileInfo.
inline int64_t wall_clock() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

// When this node last started, by wall_clock().
inline int64_t boot_time() {
  timespec up{};
  clock_gettime(CLOCK_BOOTTIME, &up);
  return wall_clock() - up.tv_sec * kNanosecondsASecond - up.tv_nsec;
}

// By one of the clocks of processor time.
inline Clock::duration time_by(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return Seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

inline double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

}  // namespace stagehand
