// What was seen of a checkpoint, and what follows from that. Times are by wall_clock().
#pragma once

#include "job/supervisor.hpp"

namespace stagehand {

struct WriteEvents {
  int64_t opened = 0;  // 0 if it was not seen
  int64_t closed = 0;
  int64_t modified = 0;
  bool renamed = false;         // it came to its name by a rename
  bool writer_listens = false;  // one who had it open catches SIGTERM
  bool met_full_disk = false;
};

enum class Task : uint8_t { running_or_killed, exited };

enum class Completeness : uint8_t {
  cut_off,  // or it is too soon to tell
  likely,   // its writer outlived a signal, but may have given up
  sure,
};

// For a file that nothing has open any more. `signal` is the last before it was closed.
Completeness judge(const WriteEvents& file, const Ending& signal, Task task, int64_t now);

// If a signal closed the file, it reaches the supervisor too within this time.
inline constexpr int64_t kSettle = 200'000'000;

}  // namespace stagehand
