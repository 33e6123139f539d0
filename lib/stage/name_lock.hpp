// The right to replace one name at a destination, among all jobs on all nodes.
// It is a symbolic link, since not every shared file system has working locks. It is held for a few
// round trips only, so one that stays for seconds was left by a job that died, and is taken over.
#pragma once

#include "sys/dir.hpp"

namespace stagehand {

class NameLock {
 public:
  NameLock(const Dir& directory, const std::string& name, const std::string& token);
  NameLock(const NameLock&) = delete;
  NameLock& operator=(const NameLock&) = delete;
  ~NameLock();

  // Removes the lock on a path, if an earlier process of this run was killed while it held it.
  static void clear_own(const std::string& path, const std::string& token);

  // False if it could not be had, or was taken over. Ask just before the step that it guards.
  [[nodiscard]] bool is_held() const;
  // The file server's clock now. Where no link could be made, that of a file just written.
  [[nodiscard]] int64_t server_time(const FileInfo& just_written) const;

 private:
  const Dir& directory_;
  std::string link_;
  std::string holder_;
  bool has_links_ = true;
  int64_t skew_ = 0;  // how far the server's clock is ahead of ours
};

}  // namespace stagehand
