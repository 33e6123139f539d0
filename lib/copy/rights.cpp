#include "copy/rights.hpp"

#include <acl/libacl.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <memory>

#include "sys/path.hpp"

namespace stagehand {
namespace {

constexpr const char* kAcl = "system.posix_acl_access";
constexpr const char* kDefaultAcl = "system.posix_acl_default";
constexpr const char* kNfsAcl = "system.nfs4_acl";
constexpr size_t kLongestNfsAcl = 8192;

using Acl = std::unique_ptr<std::remove_pointer_t<acl_t>, int (*)(void*)>;

Acl acl_from(const std::string& entries) { return {acl_from_text(entries.c_str()), acl_free}; }

// With numeric ids, so that no account is looked up.
Result<std::string> entries_of(const Acl& acl) {
  const std::unique_ptr<char, int (*)(void*)> entries(
      acl ? acl_to_any_text(acl.get(), nullptr, ',', TEXT_NUMERIC_IDS) : nullptr, acl_free);
  if (!entries) return cannot("read", "an ACL");
  return entries.get();
}

// Empty if there is none. Here and below, libacl is asked only about a file that has a POSIX ACL:
// for any other it would stat the file, to make one from the mode. An NFSv4 ACL stays as its bytes.
Result<std::string> acl_at(const std::string& path, const char* kind) {
  std::string bytes(kind == kNfsAcl ? kLongestNfsAcl : 0, '\0');
  const ssize_t length = lgetxattr(path.c_str(), kind, bytes.data(), bytes.size());
  if (length < 0 && errno != ENODATA) return cannot("read", kind);
  if (length <= 0) return "";
  if (kind == kNfsAcl) return bytes.substr(0, length);
  return entries_of({acl_get_file(path.c_str(), ACL_TYPE_ACCESS), acl_free});
}

bool set_acl_at(const std::string& path, const char* kind, const std::string& acl) {
  if (acl.empty()) return lremovexattr(path.c_str(), kind) == 0;
  if (kind == kNfsAcl) return lsetxattr(path.c_str(), kind, acl.data(), acl.size(), 0) == 0;
  return acl_set_file(path.c_str(), ACL_TYPE_ACCESS, acl_from(acl).get()) == 0;
}

}  // namespace

bool has_plain_mode(const FileInfo& source, const Rights& rights) {
  return source.permissions() == (0666U & ~rights.umask) ||
         source.permissions() == (0777U & ~rights.umask);
}

std::string acl_of(int file) {
  if (fgetxattr(file, kAcl, nullptr, 0) <= 0) return "";
  return entries_of({acl_get_fd(file), acl_free}).value_or("");
}

bool has_acl(const std::string& path) { return lgetxattr(path.c_str(), kAcl, nullptr, 0) > 0; }

void set_acl(int file, const std::string& acl) {
  if (acl.empty()) fremovexattr(file, kAcl);
  if (!acl.empty()) acl_set_fd(file, acl_from(acl).get());
}

void keep_group(int copy, const FileInfo& source) {
  if (source.group == getegid() || info_of(copy, "").value_or(source).group == source.group) return;
  if (fchown(copy, -1, source.group) != 0 && errno != EPERM)
    note_ignored(cannot("keep", "a group").value());
}

void copy_default_acl(const std::string& from, const std::string& to) {
  if (getxattr(from.c_str(), kDefaultAcl, nullptr, 0) <= 0) return;
  const Acl acl(acl_get_file(from.c_str(), ACL_TYPE_DEFAULT), acl_free);
  if (acl) acl_set_file(to.c_str(), ACL_TYPE_DEFAULT, acl.get());
}

std::string FirstAcls::of(const std::string& path, mode_t mode, const char* kind) {
  const std::lock_guard lock(mutex_);
  const auto [acl, is_new] = known_.try_emplace({std::string(parent_path(path)), mode});
  if (is_new) acl->second = acl_at(path, kind).value_or("");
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
  auto theirs = acl_at(older_path, kind);
  if (!theirs) theirs = acl_at(older_path, kind = kNfsAcl);
  mode_t now = own.permissions();
  if (theirs) {
    const std::string wanted = kind == kAcl && !in_scratch.empty() ? in_scratch : *theirs;
    // The new file may have inherited an ACL from its directory that the older file does not have.
    if (wanted !=
        (first != nullptr ? first->of(path, own.mode, kind) : acl_at(path, kind).value_or(""))) {
      if (!set_acl_at(path, kind, wanted)) return cannot("keep the ACL of", older_path);
      now = TRY(info_of(path)).permissions();
    }
  }
  // Some servers drop an ACL at any chmod.
  if (now != mode && chmod(name, mode) != 0 && errno != EPERM && errno != EOPNOTSUPP)
    return cannot("write", older_path);
  return {};
}

}  // namespace stagehand
