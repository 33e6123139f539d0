#include "store/view.hpp"

#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "sys/dir.hpp"
#include "sys/identity.hpp"
#include "sys/mounts.hpp"
#include "sys/path.hpp"

namespace stagehand {

namespace {

int64_t kind_of_file_system(int descriptor) {
  struct statfs found{};
  return fstatfs(descriptor, &found) == 0 ? found.f_type : 0;
}

Result<Dir> open_own(const Dir& parent, const std::string& name) {
  Dir directory = TRY(parent.child(name));
  if (TRY(info_of(directory.fd(), name)).owner != geteuid())
    return fail("{} belongs to someone else", directory.path());
  // Programs believe what they read in these, whoever owns it.
  for (const int64_t kind :
       {PROC_SUPER_MAGIC, SYSFS_MAGIC, CGROUP_SUPER_MAGIC, CGROUP2_SUPER_MAGIC}) {
    if (kind_of_file_system(directory.fd()) == kind)
      return fail("{} belongs to the kernel", directory.path());
  }
  return directory;
}

Result<Dir> open_mount_point(const std::string& path) {
  const std::string name(base_name(path));
  if (!path.starts_with('/') || has({"", ".", ".."}, name))
    return fail("{} cannot be replaced", path);
  const Dir parent = TRY(Dir::open(std::string(parent_path(path))));
  Dir directory = TRY(open_own(parent, name));
  if (faccessat(parent.fd(), ".", W_OK | X_OK, 0) == 0) return directory;
  // The user can still replace all that is in it. But a site may have locked files in a home.
  if (faccessat(directory.fd(), ".", W_OK, 0) != 0) return cannot("write in", path);
  const FileInfo home =
      info_of(account_of(geteuid()).value_or(Account{}).home).value_or(FileInfo{});
  if (home.same_file(TRY(info_of(directory.fd(), path))))
    return fail("{} is your home directory", path);
  return directory;
}

// It follows no link, and does not climb.
Result<Fd> open_below(int directory, const std::string& name) {
  Fd last;
  for (const auto& part : split(name, "/")) {
    if (part == "." || part == "..") return fail("{} is not a plain name", name);
    last = TRY(open_at(last ? last.get() : directory, part, O_PATH | O_NOFOLLOW));
  }
  if (TRY(info_of(last.get(), name)).is_link()) return cannot("mount", name, ELOOP);
  return last;
}

// A file appears only under the name that it has anyway.
Result<> show(const Dir& real, const Fd& mount, const std::string& name) {
  const auto source = TRY(if_present(open_below(real.fd(), name)));
  const auto target = TRY(if_present(open_below(mount.get(), name)));
  if (!source || !target) return {};
  const std::string path = real.path_of(name);
  return attach_mount(TRY(clone_mount(source->get(), path, Submounts::take)), target->get(), path);
}

Result<> put_over(const Mount& mount, const Fd& tree) {
  const Dir real = TRY(open_mount_point(mount.path));
  TRY(attach_mount(tree, real.fd(), mount.path));
  if (mount.passthroughs.size() > kMostPassthroughs) return cannot("mount", mount.path, E2BIG);
  for (const auto& name : mount.passthroughs) TRY(show(real, tree, name));
  return {};
}

}  // namespace

Result<> check_mount_point(const std::string& path) {
  TRY(open_mount_point(path));
  return {};
}

Result<> check_mounting() {
  constexpr std::string_view what = "a copy on this node";
  return disarm_mount(TRY(clone_mount(TRY(Dir::open("/proc/self")).fd(), what, Submounts::take)),
                      what);
}

Result<> enter_view(std::span<const Mount> mounts, std::span<const Fd> overlays) {
  if (mounts.size() > kMostMounts) return cannot("mount", "this many directories", E2BIG);
  TRY(enter_mount_namespace());
  for (const auto& mount : mounts) {
    if (!mount.copy.empty()) {
      const Dir copy = TRY(open_own(TRY(Dir::open(std::string(parent_path(mount.copy)))),
                                    std::string(base_name(mount.copy))));
      TRY(put_over(mount, TRY(clone_mount(copy.fd(), mount.copy, Submounts::take))));
    } else if (!overlays.empty() &&
               kind_of_file_system(overlays[0].get()) == OVERLAYFS_SUPER_MAGIC) {
      TRY(put_over(mount, overlays[0]));
      overlays = overlays.subspan(1);
    } else {
      return fail("there is no overlay for {}", mount.path);
    }
  }
  return {};
}

}  // namespace stagehand
