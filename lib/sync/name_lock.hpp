// The right to change one name at a destination, among all jobs on all nodes.
// The lock is a symbolic link, since not every shared file system has working locks. It is held for
// a few round trips only, so one that stays for seconds was left by a job that died, and is taken
// over.
#pragma once

#include <mutex>

#include "sys/clock.hpp"
#include "sys/dir.hpp"

namespace stagehand {

class NameLock {
 public:
  // An appender is waited for longer. If it is taken for dead, the file's size is noted for it.
  enum class Purpose : uint8_t { replace, append };

  NameLock(const Dir& directory, const std::string& name, const std::string& token,
           Purpose purpose = Purpose::replace);
  NameLock(const NameLock&) = delete;
  NameLock& operator=(const NameLock&) = delete;
  ~NameLock();

  // Removes the lock on a path, if an earlier process of this run was killed while it held it.
  static void clear_own(const std::string& path, const std::string& token);

  // False if it could not be had, or was taken over. Ask just before the step that it guards.
  [[nodiscard]] bool is_held() const;
  // How far the file server's clock is ahead of ours, by the link or else by a file just written.
  [[nodiscard]] int64_t skew(const FileInfo& just_written) const;

  // The size that the file had when a lock of this run's for appending was taken over.
  [[nodiscard]] std::optional<uint64_t> size_at_takeover() const;
  void forget_takeover() const;

 private:
  Result<> take_over(const std::string& holder) const;

  std::unique_lock<std::mutex> among_threads_;
  const Dir& directory_;
  std::string name_;
  std::string token_;
  std::string link_;
  std::string holder_;
  bool has_links_ = true;
  std::optional<Clock::time_point> taken_;
  int64_t taken_by_wall_ = 0;
};

}  // namespace stagehand
