#include "job/view/overlays.hpp"

#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "copy/attributes.hpp"
#include "stage/records.hpp"
#include "sys/capabilities.hpp"
#include "sys/mounts.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"
#include "sys/remove_tree.hpp"
#include "sys/sockets.hpp"

namespace stagehand {

namespace {

constexpr const char* kHoldersName = "overlay-holders";  // "INODE /proc/PID/fd/N" for each

Fd space_held_by(const Strings& holders) {
  for (const auto& line : holders) {
    const Strings words = split(line, " ");
    const auto is_it = [&](const Result<FileInfo>& info) {
      return info && std::to_string(info->inode) == words[0];
    };
    auto space = words.size() == 2 && is_it(info_of(words[1]))
                     ? open_file(words[1], O_RDONLY | O_NONBLOCK)
                     : fail("gone");
    if (space && is_it(info_of(space->get(), ""))) return std::move(*space);
  }
  return {};
}

Result<> join_space(const Fd& space) {
  const Fd owner(ioctl(space.get(), NS_GET_USERNS));
  if (setns(owner.get(), CLONE_NEWUSER) != 0 || setns(space.get(), CLONE_NEWNS) != 0)
    return cannot("enter", "the namespace of the job's overlays");
  return {};
}

std::vector<size_t> overlaid(const Layout& layout) {
  std::vector<size_t> indexes;
  for (size_t index = 0; index < layout.cached.size(); ++index) {
    if (!layout.cached[index].is_read_only) indexes.push_back(index);
  }
  return indexes;
}

Result<> mount_overlay(const std::string& path) {
  // Relative paths need no escaping.
  if (chdir(path.c_str()) != 0 ||
      mount("stagehand", "merged", "overlay", MS_NOSUID | MS_NODEV,
            "lowerdir=lower,upperdir=upper,workdir=work,userxattr,index=off") != 0)
    return cannot("mount an overlay in", path);
  return {};
}

Result<> make_space(const Workspace& workspace) {
  TRY(enter_user_namespace().and_then(enter_mount_namespace));
  for (const size_t index : overlaid(workspace.context.layout))
    TRY(mount_overlay(workspace.overlay_path(index)));
  return {};
}

Result<std::string> send_mounts(const Workspace& workspace, const Fd& space, const Fd& socket) {
  const Layout& layout = workspace.context.layout;
  TRY(space ? join_space(space) : make_space(workspace));
  TRY(send_descriptor(socket.get(), TRY(open_file("/proc/self/ns/mnt", O_RDONLY))));
  for (const size_t index : overlaid(layout)) {
    const std::string path = join_path(join_path(workspace.overlay_path(index), "merged"),
                                       layout.cached[index].name_in_copy());
    TRY(send_descriptor(socket.get(), TRY(detach_mount(TRY(open_file(path, O_PATH)).get(), path))));
  }
  return "";
}

}  // namespace

Result<> prepare_overlay(const Workspace& workspace, size_t index, const std::string& lower) {
  const std::string path = workspace.overlay_path(index);
  TRY(remove_tree(workspace.directory(), std::string(base_name(path))));
  const Dir directory = TRY(Dir::make(path, 0700));
  for (const char* name : {"upper", "work", "merged"}) TRY(directory.make_child(name, 0700));
  TRY(keep_attributes(TRY(directory.open_file("upper", O_RDONLY)).get(), path, TRY(info_of(lower)),
                      0));
  TRY(Index(index_path(workspace, index)).create());
  return directory.make_link("lower", lower);
}

Result<CacheVersion> version_under(const Workspace& workspace, size_t index) {
  return CacheVersion::of_tree(TRY(read_link(join_path(workspace.overlay_path(index), "lower"))));
}

Result<> check_overlays(const std::string& directory) {
  constexpr const char* name = "overlay-trial";
  const Dir parent = TRY(Dir::open(directory));
  const std::string path = parent.path_of(name);
  const auto trial = [&]() -> Result<std::string> {
    for (const char* layer : {"lower", "upper", "work", "merged"})
      TRY(Dir::make(join_path(path, layer), 0700));
    TRY(enter_user_namespace().and_then(enter_mount_namespace));
    TRY(mount_overlay(path));
    // Without these, as on tmpfs before Linux 6.6, a directory that is made anew shows its old
    // files.
    if (setxattr("upper", "user.stagehand", "", 0, 0) != 0)
      return cannot("set extended attributes in", directory);
    TRY(detach_mount(TRY(open_file("merged", O_PATH)).get(), "an overlay"));
    return "";
  };
  const auto tried = run_forked(trial, 60s);
  best_effort(remove_tree(parent, name));
  return tried.map([](const std::string&) {});
}

Result<Overlays> open_overlays(const Workspace& workspace) {
  Overlays overlays;
  const size_t count = overlaid(workspace.context.layout).size();
  if (count == 0) return overlays;
  const Fd holders = TRY(lock_file(workspace.directory(), kHoldersName));
  const Fd space = space_held_by(split(TRY(read_all(holders.get(), kHoldersName)), "\n"));
  const Pipe socket = TRY(make_socket_pair());
  TRY(run_forked([&] { return send_mounts(workspace, space, socket.write); }, 60s));
  overlays.space = TRY(receive_descriptor(socket.read.get()));
  while (overlays.mounts.size() < count)
    overlays.mounts.push_back(TRY(receive_descriptor(socket.read.get())));
  const uint64_t inode = TRY(info_of(overlays.space.get(), "")).inode;
  TRY(write_all(holders.get(), text("{} /proc/{}/fd/{}\n", inode, getpid(), overlays.space.get()),
                kHoldersName));
  return overlays;
}

}  // namespace stagehand
