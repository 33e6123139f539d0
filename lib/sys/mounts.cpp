#include "sys/mounts.hpp"

#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "sys/path.hpp"

namespace stagehand {

namespace {

// glibc before 2.36 has neither these calls nor their constants.
constexpr long kOpenTree = 428;
constexpr long kMoveMount = 429;
constexpr unsigned kClone = 1;
constexpr unsigned kFromDescriptor = 0x4;
constexpr unsigned long kNoSymfollow = 256;

// It refuses a link, which a path through a mount of it would follow. No file server is asked.
Result<mode_t> kind_of(int file, std::string_view name) {
  struct statx found{};
  if (statx(file, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE, &found) != 0)
    return cannot("mount", name);
  if (S_ISLNK(found.stx_mode)) return cannot("mount", name, ELOOP);
  return found.stx_mode;
}

// mount(2) gives no descriptor for what it has made, and the user could swap a part of the target's
// path. So a mount is first made at a place that no user can rename, opened there, and then moved.
Result<const char*> waiting_place(int source, std::string_view name) {
  return S_ISDIR(TRY(kind_of(source, name))) ? "/proc/tty" : "/proc/version";
}

bool call_mount(const std::string& source, const std::string& target, unsigned long flags) {
  return mount(source.c_str(), target.c_str(), nullptr, flags, nullptr) == 0;
}

std::string path_to(int descriptor) { return text("/proc/self/fd/{}", descriptor); }

// A remount drops each of these that it does not repeat.
unsigned long restrictions_in(const Strings& options) {
  return (has(options, "ro") ? MS_RDONLY : 0) | (has(options, "noexec") ? MS_NOEXEC : 0) |
         (has(options, "nosymfollow") ? kNoSymfollow : 0);
}

bool disarm(const Fd& top, unsigned long restrictions, Writing writing) {
  return call_mount("", path_to(top.get()),
                    MS_REMOUNT | MS_BIND | MS_NOSUID | MS_NODEV | restrictions |
                        (writing == Writing::refused ? MS_RDONLY : 0));
}

}  // namespace

Result<> enter_mount_namespace() {
  if (unshare(CLONE_NEWNS) != 0 || !call_mount("", "/", MS_REC | MS_SLAVE))
    return cannot("create", "a mount namespace");
  return {};
}

Result<unsigned long> Mounter::restrictions_of(int source) {
  const std::string id = mount_of(source);
  if (std::ranges::count(known_, id, &MountEntry::id) == 0) known_ = TRY(own_mounts());
  const auto found = std::ranges::find(known_, id, &MountEntry::id);
  if (found == known_.end()) return fail("{} does not list mount {}", kOwnMountTable, id);
  return restrictions_in(found->options);
}

Result<Fd> Mounter::move_from(const char* place, int source, int target, std::string_view name,
                              Writing writing) {
  Fd top = TRY(open_file(place, O_PATH | O_NOFOLLOW));
  TRY(kind_of(top.get(), name));
  TRY(kind_of(target, name));
  const unsigned long restrictions = TRY(restrictions_of(source));
  if (!call_mount("", path_to(top.get()), MS_REC | MS_PRIVATE) ||
      !disarm(top, restrictions, writing) ||
      !call_mount(path_to(top.get()), path_to(target), MS_MOVE))
    return cannot("mount", name);
  made_[mount_of(top.get())] = writing;
  return top;
}

// A bind that left out the mounts inside its source would uncover what an admin has hidden with
// them.
Result<Fd> Mounter::bind(int source, int target, std::string_view name, Writing writing) {
  const char* place = TRY(waiting_place(source, name));
  if (!call_mount(path_to(source), place, MS_BIND | MS_REC)) return cannot("mount", name);
  return move_from(place, source, target, name, writing);
}

Result<Fd> Mounter::attach(const Fd& detached, int target, std::string_view name, Writing writing) {
  const char* place = TRY(waiting_place(detached.get(), name));
  if (syscall(kMoveMount, detached.get(), "", AT_FDCWD, place, kFromDescriptor) != 0 ||
      !call_mount("", path_to(detached.get()), MS_REC | MS_PRIVATE))
    return cannot("mount", name);
  if (mount_of(TRY(open_file(place, O_PATH | O_NOFOLLOW)).get()) != mount_of(detached.get()))
    return fail("the overlay for {} has another mount on it", name);
  return move_from(place, detached.get(), target, name, writing);
}

Result<> Mounter::finish() {
  const std::vector<MountEntry> all = TRY(own_mounts());
  std::map<std::string, const MountEntry*> by_id;
  for (const auto& mount : all) by_id[mount.id] = &mount;
  for (const auto& mount : all) {
    const MountEntry* top = &mount;
    while (!made_.contains(top->id) && by_id.contains(top->parent) && top->parent != top->id)
      top = by_id[top->parent];
    if (top == &mount || !made_.contains(top->id)) continue;
    const Writing writing = made_[top->id];
    const bool is_disarmed = has(mount.options, "nosuid") && has(mount.options, "nodev") &&
                             (writing == Writing::allowed || has(mount.options, "ro"));
    // One that lies under a mount which the user cannot take away is out of reach.
    const auto covers_it = [&](const MountEntry& other) {
      return (other.parent == mount.id && other.path == mount.path &&
              !other.type.starts_with("fuse")) ||
             (made_.contains(other.id) && other.parent == mount.parent &&
              path_below(other.path, mount.path));
    };
    if (is_disarmed || mount.type == "autofs" || std::ranges::any_of(all, covers_it)) continue;
    const Fd inner = TRY(open_file(mount.path, O_PATH | O_NOFOLLOW));
    if (mount_of(inner.get()) != mount.id)
      return fail("{} was moved while it was being mounted", mount.path);
    if (!disarm(inner, restrictions_in(mount.options), writing)) return cannot("mount", mount.path);
  }
  return {};
}

Result<Fd> detach_mount(int source, std::string_view name) {
  Fd clone(static_cast<int>(syscall(kOpenTree, source, "", kClone | O_CLOEXEC | AT_EMPTY_PATH)));
  if (!clone) return cannot("mount", name);
  return clone;
}

}  // namespace stagehand
