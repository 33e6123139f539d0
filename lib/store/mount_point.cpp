#include "store/mount_point.hpp"

#include <linux/magic.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <memory>

#include "sys/file_system.hpp"
#include "sys/identity.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

bool is_home_of(uid_t user, const FileInfo& directory) {
  const auto home = info_of(account_of(user).value_or(Account{}).home);
  return home && home->same_file(directory);
}

// Whether the caller can replace every name in the directory. A site may have locked files in a
// home.
bool is_open_to_caller(int directory, const FileInfo& info) {
  return (info.mode & S_ISVTX) == 0 && faccessat(directory, ".", W_OK | X_OK, 0) == 0 &&
         !is_home_of(info.owner, info) && !is_home_of(geteuid(), info);
}

// A directory service may take minutes to list its accounts, so the homes below a path are looked
// for among the node's own accounts and the caller's.
Strings known_homes() {
  Strings homes{"/home", resolved_path(account_of(geteuid()).value_or(Account{}).home)};
  const std::unique_ptr<FILE, int (*)(FILE*)> accounts(fopen("/etc/passwd", "re"), fclose);
  while (const passwd* account = accounts ? fgetpwent(accounts.get()) : nullptr)
    homes.push_back(tidy_path(account->pw_dir));
  return homes;
}

std::optional<std::string> root_above(const Strings& roots, const std::string& path) {
  std::optional<std::string> outermost;
  for (const auto& root : roots) {
    if (path_below(root, outermost.value_or(path))) outermost = root;
  }
  return outermost;
}

Result<> check_outside_homes(const std::string& path) {
  for (std::string above = path; above.size() > 1; above = std::string(parent_path(above))) {
    const FileInfo info = TRY(info_of(above));
    if (info.owner != geteuid() && is_home_of(info.owner, info))
      return fail("{} belongs to someone else, whose home directory is {}", path, above);
  }
  for (const auto& home : known_homes()) {
    if (path_below(path, home))
      return fail("{} belongs to someone else, and has the home directory {}", path, home);
  }
  return {};
}

}  // namespace

bool is_kernels(const Fd& file) {
  return is_on_file_system(
      file.get(), {PROC_SUPER_MAGIC, SYSFS_MAGIC, CGROUP_SUPER_MAGIC, CGROUP2_SUPER_MAGIC});
}

Result<> check_outside_system(const std::string& path) {
  static const Strings system = split(
      "/bin /boot /dev /etc /lib /lib32 /lib64 /proc /root /run /sbin /sys /usr/bin /usr/lib "
      "/usr/lib32 /usr/lib64 /usr/libexec /usr/sbin /usr/share /usr/local/bin /usr/local/etc "
      "/usr/local/lib /usr/local/lib64 /usr/local/libexec /usr/local/sbin /var/cache /var/db "
      "/var/lib /var/log /var/mail /var/spool",
      " ");
  const auto overlaps = [&](const std::string& part) {
    return path_below(part, path) || path_below(path, part);
  };
  if (std::ranges::any_of(system, overlaps))
    return fail("{} belongs to someone else, and is a part of the system", path);
  return {};
}

Result<Fd> open_mount_point(const std::string& path, const Strings& shared) {
  const std::string name(base_name(path));
  if (!path.starts_with('/') || has({"", ".", ".."}, name))
    return fail("{} cannot be replaced", path);
  const Dir parent = TRY(Dir::open(std::string(parent_path(path))));
  Fd point = TRY(parent.open_file(name, O_PATH | O_NOFOLLOW));
  const FileInfo info = TRY(info_of(point.get(), path));
  if (!info.is_directory() && !info.is_regular())
    return fail("{} is neither a directory nor a regular file", path);
  if (is_kernels(point)) return fail("{} belongs to the kernel", path);
  if (is_home_of(geteuid(), info)) return fail("{} is your home directory", path);
  if (info.owner == geteuid()) return point;

  // The rest goes by the path, so no link may lead elsewhere.
  if (TRY(read_link(text("/proc/self/fd/{}", point.get()))) != path)
    return fail("{} belongs to someone else, and is reached by a link", path);
  TRY(check_outside_system(path));
  const int holder = info.is_directory() ? point.get() : parent.fd();
  if (is_open_to_caller(holder, TRY(info_of(holder, path)))) return point;
  TRY(check_outside_homes(path));
  if (root_above(shared, path)) return point;
  return fail("{} belongs to someone else, and the site has not listed it in stage.shared", path);
}

Strings real_paths(Strings roots) {
  for (auto& root : roots) root = resolved_path(root);
  return roots;
}

Strings levels_to_root(const Strings& roots, const std::string& path) {
  const auto root = root_above(roots, path);
  Strings levels;
  for (std::string above = path; root && above.size() > 1 && path_below(*root, above);
       above = std::string(parent_path(above)))
    levels.push_back(above);
  return levels;
}

}  // namespace stagehand
