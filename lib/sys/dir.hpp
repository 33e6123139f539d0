// A directory held open, so that what happens to its path cannot redirect the work.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "sys/fd.hpp"
#include "sys/strings.hpp"

namespace stagehand {

enum class Links : uint8_t { follow, keep };

struct FileInfo {
  uint64_t size = 0;
  int64_t modified = 0;  // nanoseconds, by the clock of the file's own server
  int64_t changed = 0;
  int64_t born = 0;  // 0 where the file system does not tell
  uint64_t inode = 0;
  uint32_t device = 0;
  uid_t owner = 0;
  gid_t group = 0;
  uint16_t mode = 0;
  bool has_other_names = false;
  bool sparse = false;

  [[nodiscard]] bool is_directory() const { return S_ISDIR(mode); }
  [[nodiscard]] bool is_regular() const { return S_ISREG(mode); }
  [[nodiscard]] bool is_link() const { return S_ISLNK(mode); }
  [[nodiscard]] mode_t permissions() const { return mode & 07777U; }
  [[nodiscard]] bool others_can_write() const { return (mode & (S_IWGRP | S_IWOTH)) != 0; }
  [[nodiscard]] bool same_version(const FileInfo& other) const {
    return size == other.size && modified == other.modified && changed == other.changed;
  }
  [[nodiscard]] bool same_file(const FileInfo& other) const {
    return inode == other.inode && device == other.device;
  }
};

Result<FileInfo> info_of(int descriptor, std::string_view name);
Result<FileInfo> info_of(const std::string& path, Links links = Links::follow);
// Asks the file server, not this node's cache of it.
Result<FileInfo> fresh_info_of(int descriptor, std::string_view name);
Result<FileInfo> fresh_info_of(const std::string& path, Links links = Links::follow);
bool is_directory(const std::string& path);
bool is_regular_file(const std::string& path);
// With every link resolved.
Result<std::string> real_path(const std::string& path);
// For an absolute path that need not exist: the longest start of it that does, with links resolved.
std::string nearest_existing(std::string path);
// The same, with the rest after it.
std::string resolved_path(const std::string& path);
Result<std::string> read_link(const std::string& path);
Result<std::string> working_directory();
Result<Strings> names_in(const std::string& directory);

class Dir {
 public:
  Dir() = default;
  // The path may be of any length.
  static Result<Dir> open(const std::string& path);
  // Makes whatever part of the path is missing.
  static Result<Dir> make(const std::string& path, mode_t mode = 0777);

  [[nodiscard]] int fd() const { return fd_.get(); }
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string path_of(std::string_view name) const;

  [[nodiscard]] Result<Dir> child(const std::string& name, Links links = Links::keep) const;
  [[nodiscard]] Result<Fd> open_file(const std::string& name, int flags, mode_t mode = 0) const;
  [[nodiscard]] Result<std::string> read(const std::string& name, size_t limit = kSmallFile) const;
  [[nodiscard]] Result<std::string> read_link(const std::string& name) const;
  [[nodiscard]] Result<Strings> names() const;
  // Those of directories and of links to them, found without examining every file.
  [[nodiscard]] Result<Strings> directory_names() const;
  // Visits each name, and tells whether it leads to a directory, until `visit` gives false.
  Result<> for_each(
      const std::function<bool(const char* name, const std::function<bool()>& is_directory)>& visit)
      const;
  [[nodiscard]] Result<FileInfo> info(const std::string& name, Links links = Links::keep) const;
  [[nodiscard]] Result<FileInfo> fresh_info(const std::string& name,
                                            Links links = Links::keep) const;
  // What this node remembers, however old that is.
  [[nodiscard]] Result<FileInfo> remembered_info(const std::string& name) const;
  [[nodiscard]] bool contains(const std::string& name) const { return info(name).has_value(); }

  Result<> make_child(const std::string& name, mode_t mode) const;
  Result<> make_link(const std::string& name, const std::string& target) const;
  Result<> remove_file(const std::string& name) const;
  Result<> remove_empty(const std::string& name) const;
  Result<> rename(const std::string& name, const Dir& to, const std::string& new_name) const;
  // Fails with EOPNOTSUPP where the file system makes something else in place of a hard link.
  Result<> link(const std::string& name, const Dir& to, const std::string& new_name) const;
  // Fails with EEXIST instead of replacing a file, also on NFS.
  Result<> rename_new(const std::string& name, const Dir& to, const std::string& new_name) const;
  // Makes the names in it durable.
  Result<> sync() const;

 private:
  Dir(Fd descriptor, std::string path) : fd_(std::move(descriptor)), path_(std::move(path)) {}
  Fd fd_;
  std::string path_;
};

}  // namespace stagehand
