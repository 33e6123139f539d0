#include "store/view.hpp"

#include <linux/magic.h>
#include <unistd.h>

#include <algorithm>

#include "store/mount_point.hpp"
#include "sys/file_system.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"
#include "sys/sockets.hpp"

namespace stagehand {

namespace {

// It follows no link, and does not climb.
Result<Fd> open_below(int directory, const std::string& name) {
  Fd last;
  for (const auto& part : split(name, "/")) {
    if (part == "." || part == "..") return fail("{} is not a plain name", name);
    last = TRY(open_at(last ? last.get() : directory, part, O_PATH | O_NOFOLLOW));
  }
  return last;
}

bool is_own(const Result<FileInfo>& info) { return info && info->owner == geteuid(); }

Result<Fd> open_own(const std::string& path) {
  Fd copy = TRY(open_file(path, O_PATH | O_NOFOLLOW));
  const auto info = info_of(copy.get(), path);
  if (!is_own(info) || info->is_link() || is_kernels(copy))
    return fail("{} belongs to someone else", path);
  return copy;
}

// A file appears only under the name that it has anyway.
Result<> show(Mounter& mounter, const Mount& mount, const Fd& real, const Fd& tree,
              const Strings& names, Writing writing) {
  if (names.size() > kMostPassthroughs) return cannot("mount", mount.path, E2BIG);
  for (const auto& name : names) {
    const auto source = TRY(if_present(open_below(real.get(), name)));
    const auto target = TRY(if_present(open_below(tree.get(), name)));
    if (source && target)
      TRY(mounter.bind(source->get(), target->get(), join_path(mount.path, name), writing));
  }
  return {};
}

// Gives the mount's id.
Result<std::string> put_over(Mounter& mounter, const Mount& mount, const Fd* overlay,
                             const Strings& roots) {
  const Fd real = TRY(open_mount_point(mount.path, roots));
  const Writing writing = mount.is_read_only ? Writing::refused : Writing::allowed;
  const Fd tree =
      overlay != nullptr
          ? TRY(mounter.attach(*overlay, real.get(), mount.path, writing))
          : TRY(mounter.bind(TRY(open_own(mount.copy)).get(), real.get(), mount.path, writing));
  TRY(show(mounter, mount, real, tree, mount.passthroughs, Writing::allowed));
  TRY(show(mounter, mount, real, tree, mount.read_only_passthroughs, Writing::refused));
  return mount_of(tree.get());
}

std::string key_of(const MountEntry& mount) { return mount.id + " " + mount.device; }

// The namespace's table, and a file with a line for each of the view's mounts.
Result<> tell_of_mounts(const Strings& ids, int watcher) {
  const Fd table = TRY(open_file(kOwnMountTable, O_RDONLY));
  const auto all = TRY(read_mount_table(table));
  std::string lines;
  for (const auto& id : ids) {
    const auto found = std::ranges::find(all, id, &MountEntry::id);
    lines += (found == all.end() ? "lost" : key_of(*found)) + "\n";
  }
  TRY(send_descriptor(watcher, table));
  return send_descriptor(watcher, TRY(memory_file(lines)));
}

}  // namespace

Result<> check_mounting() {
  const auto trial = []() -> Result<std::string> {
    TRY(enter_mount_namespace());
    const Fd any = TRY(open_file("/proc/self/fdinfo", O_PATH));
    const Fd other = TRY(open_file("/proc/sys", O_PATH));
    TRY(Mounter().bind(any.get(), other.get(), "a copy on this node", Writing::allowed));
    return "";
  };
  return run_forked(trial, 60s).map([](const std::string&) {});
}

Result<> enter_view(std::span<const Mount> mounts, std::span<const Fd> overlays,
                    const Strings& shared, int watcher) {
  if (mounts.size() > kMostMounts) return cannot("mount", "this many directories", E2BIG);
  // The roots are resolved before a mount of the user's can lead them elsewhere, and only for a job
  // that needs them, since their file servers may hang.
  const bool needs_roots =
      !std::ranges::all_of(mounts, [](const Mount& mount) { return is_own(info_of(mount.path)); });
  const Strings roots = needs_roots ? real_paths(shared) : Strings{};
  TRY(enter_mount_namespace());
  Mounter mounter;
  Strings ids;
  for (const auto& mount : mounts) {
    const bool is_overlay = mount.copy.empty();
    if (is_overlay &&
        (overlays.empty() || !is_on_file_system(overlays[0].get(), {OVERLAYFS_SUPER_MAGIC})))
      return fail("there is no overlay for {}", mount.path);
    ids.push_back(TRY(put_over(mounter, mount, is_overlay ? overlays.data() : nullptr, roots)));
    if (is_overlay) overlays = overlays.subspan(1);
  }
  TRY(mounter.finish());
  return watcher < 0 ? Result<>{} : tell_of_mounts(ids, watcher);
}

Result<EnteredView> EnteredView::receive(int socket) {
  EnteredView view;
  view.table_ = TRY(receive_descriptor(socket, Waiting::wait));
  view.keys_ = split(
      TRY(read_all(TRY(receive_descriptor(socket, Waiting::wait)).get(), "the list of mounts")),
      "\n");
  return view;
}

std::vector<size_t> EnteredView::lost_mounts() const {
  std::vector<size_t> lost;
  const auto all = read_mount_table(table_);
  for (size_t index = 0; all && index < keys_.size(); ++index) {
    if (std::ranges::count(*all, keys_[index], key_of) == 0) lost.push_back(index);
  }
  return lost;
}

}  // namespace stagehand
