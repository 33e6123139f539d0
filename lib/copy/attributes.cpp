#include "copy/attributes.hpp"

#include <array>

#include "copy/rights.hpp"
#include "sys/clock.hpp"

namespace stagehand {
namespace {

// Both are given, since setting one alone makes some file servers ask for the other.
std::array<timespec, 2> times_of(const FileInfo& source) {
  const int64_t fraction =
      (source.modified % kNanosecondsASecond + kNanosecondsASecond) % kNanosecondsASecond;
  return {{{0, UTIME_NOW}, {(source.modified - fraction) / kNanosecondsASecond, fraction}}};
}

bool is_unsupported(int code) { return code == EPERM || code == EOPNOTSUPP || code == ENOSYS; }

}  // namespace

Result<FileInfo> keep_attributes(int copy, const std::string& path, const FileInfo& source,
                                 mode_t denied) {
  // NFS writes the data out here, so this is one of the places where a full quota shows.
  if (futimens(copy, times_of(source).data()) != 0 && !is_unsupported(errno)) {
    return cannot("write", path);
  }
  const FileInfo written = TRY(info_of(copy, path));
  if (source.mode == 0) return written;
  const mode_t inherited = written.is_directory() ? written.mode & S_ISGID : 0;
  const mode_t wanted = (source.permissions() & ~denied) | inherited;
  if (written.permissions() == wanted) return written;
  if (fchmod(copy, wanted) != 0 && !is_unsupported(errno)) return cannot("write", path);
  return info_of(copy, path);
}

void keep_directory_rights(int copy, const std::string& path, const std::string& source,
                           const FileInfo& info) {
  keep_group(copy, info);
  const auto original = open_file(source, O_RDONLY | O_DIRECTORY);
  if (const std::string acl = original ? acl_of(original->get()) : ""; !acl.empty())
    set_acl(copy, acl);
  copy_default_acl(source, path);
}

void keep_link_time(const Dir& directory, const std::string& name, const FileInfo& source) {
  utimensat(directory.fd(), name.c_str(), times_of(source).data(), AT_SYMLINK_NOFOLLOW);
}

}  // namespace stagehand
