// The right to replace one name at a destination, among all jobs on all nodes.
// It is a symbolic link, since not every shared file system has working locks.
#pragma once

#include "sys/dir.hpp"

namespace stagehand {

class NameLock {
 public:
  // Gives nothing if another run keeps the lock for long. A run gets back a lock that it left.
  static std::optional<NameLock> take(const Dir& directory, const std::string& name,
                                      const std::string& token);
  NameLock(NameLock&& other) noexcept
      : directory_(other.directory_), link_(std::exchange(other.link_, "")), skew_(other.skew_) {}
  NameLock& operator=(NameLock&&) = delete;
  ~NameLock();

  // The file server's clock now. Where no link could be made, that of a file just written.
  [[nodiscard]] int64_t server_time(const FileInfo& just_written) const;

 private:
  NameLock(const Dir& directory, std::string link, int64_t skew)
      : directory_(directory), link_(std::move(link)), skew_(skew) {}

  const Dir& directory_;
  std::string link_;
  int64_t skew_;  // how far the server's clock is ahead of ours
};

}  // namespace stagehand
