#include "sys/dir.hpp"

#include <dirent.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "sys/path.hpp"

namespace stagehand {
namespace {

int64_t nanoseconds(const statx_timestamp& time) {
  // Unsigned, since a time past the year 2262 may wrap but must not be undefined.
  return static_cast<int64_t>(static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec);
}

std::optional<FileInfo> examine(int directory, const char* name, int flags) {
  struct statx found{};
  // Each read makes the cached access time stale, so asking for it would cost a request.
  if (statx(directory, name, flags, (STATX_BASIC_STATS | STATX_BTIME) & ~STATX_ATIME, &found) != 0)
    return std::nullopt;
  return FileInfo{.size = found.stx_size,
                  .modified = nanoseconds(found.stx_mtime),
                  .changed = nanoseconds(found.stx_ctime),
                  .born = (found.stx_mask & STATX_BTIME) != 0 ? nanoseconds(found.stx_btime) : 0,
                  .inode = found.stx_ino,
                  .device = found.stx_dev_major << 20U | found.stx_dev_minor,
                  .owner = found.stx_uid,
                  .group = found.stx_gid,
                  .mode = found.stx_mode,
                  .has_other_names = found.stx_nlink > 1,
                  .sparse = found.stx_blocks * 512 + 4096 <= found.stx_size};
}

int flags_for(Links links) { return links == Links::keep ? AT_SYMLINK_NOFOLLOW : 0; }

Result<std::string> owned_path(char* allocated, std::string_view name) {
  const std::unique_ptr<char, decltype(&free)> path(allocated, free);
  if (!path) return cannot("find", name);
  return std::string(path.get());
}

// BeeGFS can be set to answer link(2) with a symbolic link, and with success. Gives whether the new
// name is a true one.
Result<bool> make_second_name(const Dir& from, const std::string& name, const Dir& to,
                              const std::string& new_name) {
  if (linkat(from.fd(), name.c_str(), to.fd(), new_name.c_str(), 0) != 0)
    return cannot("create", to.path_of(new_name));
  const auto target = to.read_link(new_name);
  return !target || base_name(*target) != name || from.read_link(name) == *target;
}

}  // namespace

Result<FileInfo> info_of(int descriptor, std::string_view name) {
  if (auto found = examine(descriptor, "", AT_EMPTY_PATH)) return *found;
  return cannot("examine", name);
}

Result<FileInfo> info_of(const std::string& path, Links links) {
  if (path.size() >= PATH_MAX) {
    return TRY(Dir::open(std::string(parent_path(path)))).info(std::string(base_name(path)), links);
  }
  if (auto found = examine(AT_FDCWD, path.c_str(), flags_for(links))) return *found;
  return cannot("read", path);
}

Result<FileInfo> fresh_info_of(int descriptor, std::string_view name) {
  if (auto found = examine(descriptor, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC)) return *found;
  return cannot("examine", name);
}

Result<FileInfo> fresh_info_of(const std::string& path, Links links) {
  return TRY(Dir::open(std::string(parent_path(path))))
      .fresh_info(std::string(base_name(path)), links);
}

bool is_directory(const std::string& path) {
  return info_of(path).value_or(FileInfo{}).is_directory();
}

bool is_regular_file(const std::string& path) {
  return info_of(path).value_or(FileInfo{}).is_regular();
}

Result<std::string> real_path(const std::string& path) {
  return owned_path(realpath(path.c_str(), nullptr), path);
}

std::string nearest_existing(std::string path) {
  while (path.size() > 1 && !info_of(path)) path = std::string(parent_path(path));
  return real_path(path).value_or(path);
}

std::string resolved_path(const std::string& path) {
  if (auto real = real_path(path); real || path.size() <= 1) return real.value_or(path);
  return join_path(resolved_path(std::string(parent_path(path))), base_name(path));
}

Result<std::string> working_directory() {
  return owned_path(getcwd(nullptr, 0), "the working directory");
}

Result<Strings> names_in(const std::string& directory) { return TRY(Dir::open(directory)).names(); }

Result<Dir> Dir::open(const std::string& path) {
  Fd reached;
  std::string_view rest = path.empty() ? std::string_view(".") : path;
  while (!rest.empty()) {
    const size_t length = rest.size() < PATH_MAX ? rest.size() : rest.rfind('/', PATH_MAX - 1);
    const std::string part(rest.substr(0, length));
    Fd next(
        openat(reached ? reached.get() : AT_FDCWD, part.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (!next) return cannot("open", path);
    reached = std::move(next);
    rest.remove_prefix(std::min(rest.size(), part.size() + 1));
  }
  return Dir(std::move(reached), path);
}

Result<Dir> Dir::make(const std::string& path, mode_t mode) {
  if (auto found = open(path); found || found.error().code != ENOENT) return found;
  Dir reached = TRY(open(path.starts_with('/') ? "/" : ""));
  for (const auto& name : split(path, "/")) {
    if (!reached.contains(name)) {
      auto made = reached.make_child(name, mode);
      if (!made && made.error().code != EEXIST) return Failure(made.error());
    }
    reached = TRY(reached.child(name, Links::follow));
  }
  return reached;
}

std::string Dir::path_of(std::string_view name) const { return join_path(path_, name); }

Result<Dir> Dir::child(const std::string& name, Links links) const {
  const int flags = O_PATH | O_DIRECTORY | (links == Links::keep ? O_NOFOLLOW : 0);
  return Dir(TRY(open_file(name, flags)), path_of(name));
}

Result<Fd> Dir::open_file(const std::string& name, int flags, mode_t mode) const {
  auto file = open_at(fd(), name, flags, mode);
  if (file) return file;
  return cannot((flags & O_CREAT) != 0 ? "create" : "open", path_of(name), file.error().code);
}

Result<std::string> Dir::read(const std::string& name, size_t limit) const {
  const Fd file = TRY(open_file(name, O_RDONLY | O_NONBLOCK | O_NOFOLLOW));
  return read_all(file.get(), path_of(name), limit);
}

Result<std::string> Dir::read_link(const std::string& name) const {
  std::array<char, PATH_MAX> target;
  const ssize_t length = readlinkat(fd(), name.c_str(), target.data(), target.size());
  if (length < 0) return cannot("read", path_of(name));
  return std::string(target.data(), length);
}

Result<Strings> Dir::names() const {
  Strings found;
  TRY(for_each([&](const char* name, const auto& /*is_directory*/) {
    found.emplace_back(name);
    return true;
  }));
  return found;
}

Result<Strings> Dir::directory_names() const {
  Strings found;
  TRY(for_each([&](const char* name, const auto& is_directory) {
    if (is_directory()) found.emplace_back(name);
    return true;
  }));
  return found;
}

Result<> Dir::for_each(
    const std::function<bool(const char*, const std::function<bool()>&)>& visit) const {
  Fd opened = TRY(open_file(".", O_RDONLY | O_DIRECTORY));
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(fdopendir(opened.get()), closedir);
  if (!listing) return cannot("list", path_);
  opened.release();
  const dirent* entry = nullptr;
  const std::function<bool()> is_directory = [&] {
    if (entry->d_type != DT_LNK && entry->d_type != DT_UNKNOWN) return entry->d_type == DT_DIR;
    return info(entry->d_name, Links::follow).value_or(FileInfo{}).is_directory();
  };
  for (errno = 0; (entry = readdir(listing.get())) != nullptr; errno = 0) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != ".." && !visit(entry->d_name, is_directory)) return {};
  }
  return errno == 0 ? Result<>{} : cannot("list", path_);
}

Result<FileInfo> Dir::info(const std::string& name, Links links) const {
  if (auto found = examine(fd(), name.c_str(), flags_for(links))) return *found;
  return cannot("read", path_of(name));
}

Result<FileInfo> Dir::fresh_info(const std::string& name, Links links) const {
  if (auto found = examine(fd(), name.c_str(), flags_for(links) | AT_STATX_FORCE_SYNC)) {
    return *found;
  }
  return cannot("read", path_of(name));
}

Result<FileInfo> Dir::remembered_info(const std::string& name) const {
  if (auto found = examine(fd(), name.c_str(), AT_SYMLINK_NOFOLLOW | AT_STATX_DONT_SYNC))
    return *found;
  return cannot("read", path_of(name));
}

Result<> Dir::make_child(const std::string& name, mode_t mode) const {
  if (mkdirat(fd(), name.c_str(), mode) != 0) return cannot("create", path_of(name));
  return {};
}

Result<> Dir::make_link(const std::string& name, const std::string& target) const {
  if (symlinkat(target.c_str(), fd(), name.c_str()) != 0) return cannot("create", path_of(name));
  return {};
}

Result<> Dir::remove_file(const std::string& name) const {
  if (unlinkat(fd(), name.c_str(), 0) != 0) return cannot("remove", path_of(name));
  return {};
}

Result<> Dir::remove_empty(const std::string& name) const {
  if (unlinkat(fd(), name.c_str(), AT_REMOVEDIR) != 0) return cannot("remove", path_of(name));
  return {};
}

Result<> Dir::rename(const std::string& name, const Dir& to, const std::string& new_name) const {
  if (renameat(fd(), name.c_str(), to.fd(), new_name.c_str()) == 0) return {};
  return cannot("create", to.path_of(new_name));
}

Result<> Dir::link(const std::string& name, const Dir& to, const std::string& new_name) const {
  if (TRY(make_second_name(*this, name, to, new_name))) return {};
  TRY(to.remove_file(new_name));
  return cannot("create", to.path_of(new_name), EOPNOTSUPP);
}

Result<> Dir::rename_new(const std::string& name, const Dir& to,
                         const std::string& new_name) const {
  if (renameat2(fd(), name.c_str(), to.fd(), new_name.c_str(), RENAME_NOREPLACE) == 0) return {};
  if (errno != EINVAL && errno != ENOSYS) return cannot("create", to.path_of(new_name));
  // NFS and BeeGFS lack that flag, but a link never replaces. A symbolic one has reserved the name.
  const auto linked = make_second_name(*this, name, to, new_name);
  if (linked && !*linked) return rename(name, to, new_name);
  if (linked) {
    best_effort(remove_file(name));
    return {};
  }
  // What is left is a directory, which rename lets replace only an empty one, or a file system
  // without hard links.
  if (const int code = linked.error().code; code != EPERM && code != EOPNOTSUPP && code != ENOSYS)
    return Failure(linked.error());
  if (to.fresh_info(new_name)) return cannot("create", to.path_of(new_name), EEXIST);
  return rename(name, to, new_name);
}

Result<> Dir::sync() const {
  // A drop box cannot be opened for reading, and not every file system syncs directories.
  const auto readable = open_file(".", O_RDONLY | O_DIRECTORY);
  if (readable && fsync(readable->get()) != 0 && errno != EINVAL) return cannot("write", path_);
  return {};
}

Result<std::string> read_link(const std::string& path) {
  return TRY(Dir::open(std::string(parent_path(path)))).read_link(std::string(base_name(path)));
}

}  // namespace stagehand
