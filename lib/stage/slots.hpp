// The right to make one large transfer: a lock on one of N files in a shared directory.
//
// A process of its own holds the lock, so the slot is free as soon as the job dies, and a directory
// that hangs stops only that process. Whatever goes wrong, the transfer goes ahead.
#pragma once

#include <atomic>

#include "sys/clock.hpp"
#include "sys/fd.hpp"

namespace stagehand {

class Slot {
 public:
  // Waits no longer than `patience`, and says so if it has to wait.
  Slot(const std::string& directory, int slots, Milliseconds patience,
       const std::atomic<bool>* stop);
  Slot(const Slot&) = delete;
  Slot& operator=(const Slot&) = delete;
  ~Slot() { release(); }

 private:
  void release();
  pid_t holder_ = -1;
  Fd channel_;
};

}  // namespace stagehand
