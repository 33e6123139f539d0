#include "copy/pool.hpp"

#include <system_error>

namespace stagehand {

Pool::~Pool() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  changed_.notify_all();
  for (auto& thread : threads_) thread.join();
}

void Pool::submit(std::function<void()> task) {
  const std::lock_guard lock(mutex_);
  waiting_.push_back(std::move(task));
  const size_t workers = threads_.size() + 1;  // with the caller of finish
  if (running_ + waiting_.size() > workers && workers < most_threads_) {
    try {
      threads_.emplace_back([this] { work([this] { return closing_; }); });
    } catch (const std::system_error&) {
      most_threads_ = workers;  // the job is at its limit of processes or memory
    }
  }
  changed_.notify_one();
}

void Pool::finish() {
  work([this] { return running_ == 0; });
}

void Pool::work(const std::function<bool()>& done) {
  std::unique_lock lock(mutex_);
  for (;;) {
    changed_.wait(lock, [&] { return !waiting_.empty() || done(); });
    if (waiting_.empty()) return;
    {
      const auto task = std::move(waiting_.front());
      waiting_.pop_front();
      ++running_;
      lock.unlock();
      task();
    }
    lock.lock();
    if (--running_ == 0 && waiting_.empty()) changed_.notify_all();
  }
}

}  // namespace stagehand
