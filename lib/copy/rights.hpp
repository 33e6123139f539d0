// Who may use a copy: its mode, its group and its ACL.
#pragma once

#include <map>
#include <mutex>

#include "sys/dir.hpp"

namespace stagehand {

// For a job's files. Without these, a copy gets its source's mode and no ACL.
struct Rights {
  mode_t umask = 022;  // the job's, which this process has too
  // The file goes to where the job would have made it unstaged, so its ACL in scratch holds there.
  bool is_at_home = false;
  bool is_input = false;  // the copy gets exactly what its source has
};

// Whether the job left the mode to the umask, so that the copy's directory may decide.
bool has_plain_mode(const FileInfo& source, const Rights& rights);
// The POSIX ACL of an open file or directory, as text; empty if it has none.
std::string acl_of(int file);
bool has_acl(const std::string& path);
// Gives the copy that ACL, if the file system takes it.
void set_acl(int file, const std::string& acl);
// A group other than the job's own was chosen for the file, so the copy gets it too, if it may.
void keep_group(int copy, const FileInfo& source);
// New files in `to` then get what they would have got in `from`.
void copy_default_acl(const std::string& from, const std::string& to);

// The ACL that a new file of some mode gets in some directory, so that a file server is asked once.
// Safe for threads.
class FirstAcls {
 public:
  std::string of(const std::string& path, mode_t mode, const char* kind);

 private:
  std::mutex mutex_;
  std::map<std::pair<std::string, mode_t>, std::string> known_;
};

// Gives a file that is about to replace another the other's group and ACL, and then `mode`.
// If the job had the older file, and its copy in scratch has an ACL, that one counts.
// `first` is for a file that has been given no ACL since it was made.
Result<> inherit_rights(const std::string& path, const FileInfo& own, const std::string& older_path,
                        const FileInfo& older, mode_t mode, const std::string& in_scratch,
                        FirstAcls* first = nullptr);

}  // namespace stagehand
