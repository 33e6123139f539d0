#include "copy/rights.hpp"

#include <sys/xattr.h>
#include <unistd.h>

#include "sys/path.hpp"

namespace stagehand {
namespace {

constexpr const char* kAcl = "system.posix_acl_access";
constexpr const char* kDefaultAcl = "system.posix_acl_default";
constexpr const char* kNfsAcl = "system.nfs4_acl";
constexpr size_t kLongestAcl = 8192;

// Empty if there is none.
template <class Get, class File>
Result<std::string> attribute(Get get, File file, const char* name) {
  std::string value(kLongestAcl, '\0');
  const ssize_t length = get(file, name, value.data(), value.size());
  if (length < 0 && errno != ENODATA) return cannot("read", name);
  value.resize(std::max<ssize_t>(length, 0));
  return value;
}

}  // namespace

bool has_plain_mode(const FileInfo& source, const Rights& rights) {
  return source.permissions() == (0666U & ~rights.umask) ||
         source.permissions() == (0777U & ~rights.umask);
}

std::string acl_of(int file) { return attribute(fgetxattr, file, kAcl).value_or(""); }

void set_acl(int file, const std::string& acl) {
  if (acl.empty()) fremovexattr(file, kAcl);
  if (!acl.empty()) fsetxattr(file, kAcl, acl.data(), acl.size(), 0);
}

void keep_group(int copy, const FileInfo& source) {
  if (source.group == getegid() || info_of(copy, "").value_or(source).group == source.group) return;
  if (fchown(copy, -1, source.group) != 0 && errno != EPERM)
    note_ignored(cannot("keep", "a group").value());
}

void copy_default_acl(const std::string& from, const std::string& to) {
  const std::string acl = attribute(getxattr, from.c_str(), kDefaultAcl).value_or("");
  if (!acl.empty()) setxattr(to.c_str(), kDefaultAcl, acl.data(), acl.size(), 0);
}

std::string FirstAcls::of(const std::string& path, mode_t mode, const char* kind) {
  const std::lock_guard lock(mutex_);
  const auto [acl, is_new] = known_.try_emplace({std::string(parent_path(path)), mode});
  if (is_new) acl->second = attribute(lgetxattr, path.c_str(), kind).value_or("");
  return acl->second;
}

Result<> inherit_rights(const std::string& path, const FileInfo& own, const std::string& older_path,
                        const FileInfo& older, mode_t mode, const std::string& in_scratch,
                        FirstAcls* first) {
  const char* name = path.c_str();
  // Only a member can give a file to a group. Another group then gets no more than all others.
  if (own.group != older.group && lchown(name, -1, older.group) != 0)
    mode &= ~S_IRWXG | (mode & S_IRWXO) << 3U;
  const char* kind = kAcl;
  auto theirs = attribute(lgetxattr, older_path.c_str(), kind);
  if (!theirs) theirs = attribute(lgetxattr, older_path.c_str(), kind = kNfsAcl);
  mode_t now = own.permissions();
  if (theirs) {
    const std::string wanted = kind == kAcl && !in_scratch.empty() ? in_scratch : *theirs;
    // Its directory may have given it one that the older file does not have.
    if (wanted != (first != nullptr ? first->of(path, own.mode, kind)
                                    : attribute(lgetxattr, name, kind).value_or(""))) {
      if ((wanted.empty() ? lremovexattr(name, kind)
                          : lsetxattr(name, kind, wanted.data(), wanted.size(), 0)) != 0)
        return cannot("keep the ACL of", older_path);
      now = TRY(info_of(path)).permissions();
    }
  }
  // Some servers drop an ACL at any chmod.
  if (now != mode && chmod(name, mode) != 0 && errno != EPERM && errno != EOPNOTSUPP)
    return cannot("write", older_path);
  return {};
}

}  // namespace stagehand
