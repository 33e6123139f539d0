#include "store/view.hpp"

#include <linux/magic.h>
#include <unistd.h>

#include <algorithm>

#include "store/mount_point.hpp"
#include "sys/file_system.hpp"
#include "sys/mounts.hpp"
#include "sys/path.hpp"

namespace stagehand {

namespace {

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
Result<> show(const Mount& mount, const Fd& real, const Fd& tree, const Strings& names,
              Writing writing) {
  if (names.size() > kMostPassthroughs) return cannot("mount", mount.path, E2BIG);
  for (const auto& name : names) {
    const auto source = TRY(if_present(open_below(real.get(), name)));
    const auto target = TRY(if_present(open_below(tree.get(), name)));
    if (!source || !target) continue;
    const std::string path = join_path(mount.path, name);
    TRY(attach_mount(TRY(clone_mount(source->get(), path, Submounts::take)), target->get(), path,
                     writing));
  }
  return {};
}

Result<> put_over(const Mount& mount, const Fd& tree, const Strings& shared) {
  const Fd real = TRY(open_mount_point(mount.path, shared));
  TRY(attach_mount(tree, real.get(), mount.path,
                   mount.is_read_only ? Writing::refused : Writing::allowed));
  TRY(show(mount, real, tree, mount.passthroughs, Writing::allowed));
  return show(mount, real, tree, mount.read_only_passthroughs, Writing::refused);
}

bool is_own(const Result<FileInfo>& info) { return info && info->owner == geteuid(); }

Result<Fd> clone_own(const std::string& path) {
  const Fd copy = TRY(open_file(path, O_PATH | O_NOFOLLOW));
  const auto info = info_of(copy.get(), path);
  if (!is_own(info) || info->is_link() ||
      is_on_file_system(copy.get(),
                        {PROC_SUPER_MAGIC, SYSFS_MAGIC, CGROUP_SUPER_MAGIC, CGROUP2_SUPER_MAGIC}))
    return fail("{} belongs to someone else", path);
  return clone_mount(copy.get(), path, Submounts::take);
}

}  // namespace

Result<> check_mounting() {
  constexpr std::string_view what = "a copy on this node";
  return disarm_mount(TRY(clone_mount(TRY(Dir::open("/proc/self")).fd(), what, Submounts::take)),
                      what, Writing::allowed);
}

Result<> enter_view(std::span<const Mount> mounts, std::span<const Fd> overlays,
                    const Strings& shared) {
  if (mounts.size() > kMostMounts) return cannot("mount", "this many directories", E2BIG);
  // The roots are resolved before a mount of the user's can lead them elsewhere, and only for a job
  // that needs them, since their file servers may hang.
  const bool needs_roots =
      !std::ranges::all_of(mounts, [](const Mount& mount) { return is_own(info_of(mount.path)); });
  const Strings roots = needs_roots ? real_paths(shared) : Strings{};
  TRY(enter_mount_namespace());
  for (const auto& mount : mounts) {
    if (!mount.copy.empty()) {
      TRY(put_over(mount, TRY(clone_own(mount.copy)), roots));
    } else if (!overlays.empty() && is_on_file_system(overlays[0].get(), {OVERLAYFS_SUPER_MAGIC})) {
      TRY(put_over(mount, overlays[0], roots));
      overlays = overlays.subspan(1);
    } else {
      return fail("there is no overlay for {}", mount.path);
    }
  }
  return {};
}

}  // namespace stagehand
