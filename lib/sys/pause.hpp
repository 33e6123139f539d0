// A sleep that ends as soon as its thread is asked to stop.
#pragma once

#include <condition_variable>
#include <mutex>
#include <stop_token>

#include "sys/clock.hpp"

namespace stagehand {

// Gives whether the thread should go on.
inline bool pause_for(const std::stop_token& stop, Milliseconds time) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, time, [] { return false; });
  return !stop.stop_requested();
}

}  // namespace stagehand
