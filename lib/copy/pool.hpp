// Threads that start only when there is work waiting for them, so a small copy starts none.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace stagehand {

class Pool {
 public:
  explicit Pool(int most_threads) : most_threads_(most_threads) {}
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool();

  // Tasks start in order. A task may submit more.
  void submit(std::function<void()> task);
  // Works along until all tasks are done.
  void finish();

 private:
  void work(const std::function<bool()>& done);

  size_t most_threads_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> waiting_;
  std::vector<std::thread> threads_;
  size_t running_ = 0;
  bool closing_ = false;
};

}  // namespace stagehand
