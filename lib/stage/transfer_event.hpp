// What one transfer did. Each is a line of work/transfers, and of syslog.
#pragma once

#include "plan/spec.hpp"
#include "stage/workspace.hpp"

namespace stagehand {

inline Strings names_of(Direction /*any*/) { return {"in", "out"}; }

struct TransferEvent {
  Direction direction = Direction::in;
  std::string place;  // the end that is not scratch
  int64_t ended = 0;  // by wall_clock()
  uint64_t files = 0;
  uint64_t bytes = 0;
  uint64_t failures = 0;
  int64_t milliseconds = 0;
  int64_t waited = 0;  // for a slot, in milliseconds

  static void members(auto& self, auto each) {
    each("direction", self.direction);
    each("place", self.place);
    each("ended", self.ended);
    each("files", self.files);
    each("bytes", self.bytes);
    each("failures", self.failures);
    each("milliseconds", self.milliseconds);
    each("waited", self.waited);
  }
};

// Of one that is under way, in work/.
inline constexpr const char* kProgressName = "progress";

struct TransferProgress {
  Direction direction = Direction::in;
  uint64_t bytes = 0;
  uint64_t all_bytes = 0;
  uint64_t files = 0;
  uint64_t all_files = 0;

  static void members(auto& self, auto each) {
    each("direction", self.direction);
    each("bytes", self.bytes);
    each("all_bytes", self.all_bytes);
    each("files", self.files);
    each("all_files", self.all_files);
  }
};

void record_transfer(const Workspace& workspace, const TransferEvent& event);

}  // namespace stagehand
