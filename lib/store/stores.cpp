#include "store/stores.hpp"

#include <unistd.h>

#include "store/run.hpp"
#include "sys/file_system.hpp"
#include "sys/path.hpp"
#include "sys/replace_file.hpp"

namespace stagehand {
namespace {

constexpr const char* kRememberedName = "stores";

// Once a root is retired, a user may be able to make a directory of its name.
bool is_roots_alone(std::string_view path) {
  const FileInfo info = info_of(std::string(path), Links::keep).value_or(FileInfo{});
  return info.is_directory() && info.owner == 0 &&
         (!info.others_can_write() || (info.mode & S_ISVTX) != 0) &&
         (path == "/" || is_roots_alone(parent_path(path)));
}

}  // namespace

std::string found_name(std::string_view name) { return text("{}.found-{}", name, random_token()); }

Result<Dir> open_private(const Dir& parent, const std::string& name, mode_t mode) {
  for (int tries = 0; tries < 4; ++tries) {
    const auto made = parent.make_child(name, mode);
    if (!made && made.error().code != EEXIST) return Failure(made.error());
    auto directory = parent.child(name);
    const auto info = directory ? info_of(directory->fd(), name) : Failure(directory.error());
    if (info && info->owner == geteuid() && !info->others_can_write()) {
      if (made) fchmodat(directory->fd(), ".", mode, 0);
      return directory;
    }
    if (made) break;  // root is squashed here
    if (!info && info.error().code != ENOTDIR) return Failure(info.error());
    TRY(parent.rename(name, parent, found_name(name)));
  }
  return fail("cannot make {} private to root", parent.path_of(name));
}

Result<Dir> open_private(const std::string& path, mode_t mode) {
  const Dir parent = TRY(Dir::make(std::string(parent_path(path)), 0755));
  const std::string name(base_name(path));
  // The admin may have made the store a link to another disk.
  const auto info = parent.info(name);
  if (info && info->is_link() && info->owner == 0) return open_private(TRY(real_path(path)), mode);
  return open_private(parent, name, mode);
}

std::string store_of(const std::string& root, const Config& config, const std::string& node) {
  return root == kTmpdirRoot ? for_node(config.scratch.state_dir, node)
                             : join_path(for_node(root, node), kStoreName);
}

std::string own_store() {
  const std::string parent = access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
  return join_path(real_path(parent).value_or(parent), text("stagehand-{}", geteuid()));
}

Result<> remember_store(const std::string& store, const Config& config, const std::string& node) {
  const Dir state = TRY(open_private(for_node(config.scratch.state_dir, node), kStoreMode));
  const Dir all = TRY(open_private(TRY(open_private(state, kRememberedName, 0755)), node, 0755));
  return all.contains(digest(store)) ? Result<>{} : all.make_link(digest(store), store);
}

Strings stores_of(const Config& config, const std::string& node) {
  const std::string state = for_node(config.scratch.state_dir, node);
  Strings named;
  for (const auto& root : config.scratch.roots) named.push_back(store_of(root, config, node));
  named.push_back(state);
  if (const auto all = Dir::open(text("{}/{}/{}", state, kRememberedName, node))) {
    for (const auto& name : all->names().value_or(Strings{})) {
      const auto store = all->read_link(name).and_then(real_path);
      if (store && base_name(*store) == kStoreName && is_roots_alone(*store))
        named.push_back(*store);
    }
  }
  Strings stores;
  for (const auto& path : named) {
    // The last name is not followed: in a root that anyone can write, it may have been planted.
    const std::string store =
        join_path(resolved_path(std::string(parent_path(path))), base_name(path));
    if (const auto found = if_present(info_of(store)); !found || *found) add_once(stores, store);
  }
  return stores;
}

Result<Strings> runs_in(const std::string& store, std::optional<uint32_t> job) {
  Strings runs;
  auto names = names_in(store);
  if (!names && names.error().code == EACCES)
    names = names_in(text("{}/{}/{}", store, kUsersName, geteuid()));
  for (const auto& name : TRY(if_present(std::move(names))).value_or(Strings{})) {
    const auto run = RunName::of(name);
    if (run && (!job || run->job == *job) &&
        if_present(info_of(join_path(store, name), Links::keep)).value_or(FileInfo{}))
      runs.push_back(join_path(store, name));
  }
  return runs;
}

std::optional<uint32_t> local_disk_at(const char* path) {
  const auto disk = Dir::open(resolved_path(path)).and_then(file_system_of);
  const auto info = info_of(path);
  if (!disk || !info || disk->in_memory || disk->remote || access(path, W_OK | X_OK) != 0)
    return std::nullopt;
  return info->device;
}

std::string default_temporary_root() {
  const auto tmp = local_disk_at("/tmp");
  const auto var = local_disk_at("/var/tmp");
  return resolved_path(var && (!tmp || tmp == var) ? "/var/tmp" : "/tmp");
}

}  // namespace stagehand
