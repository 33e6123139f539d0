#include "store/cache_entry.hpp"

#include <unistd.h>

#include "store/run.hpp"
#include "sys/path.hpp"

namespace stagehand {

std::string own_cache(const std::string& store) {
  return join_path(store, text("{}/{}", kCacheName, geteuid()));
}

Result<Fd> lock_cache_entry(const Dir& entry, Waiting waiting) {
  Fd directory = TRY(entry.open_file(".", O_RDONLY | O_DIRECTORY));
  return take_lock(std::move(directory), entry.path(), waiting);
}

Strings pinned_versions(const std::string& store, const Dir& entry) {
  Strings versions;
  const uid_t owner = info_of(entry.fd(), "").value_or(FileInfo{}).owner;
  for (const auto& name : entry.names().value_or(Strings{})) {
    if (!name.starts_with(kPinPrefix)) continue;
    const std::string path = join_path(
        store, name.substr(kPinPrefix.size(), name.rfind(kPinSeparator) - kPinPrefix.size()));
    const auto run = Run::load(path);
    if (run ? !run->is_held() && run->identity.user == owner
            : RunName::of(path) && is_directory(path)) {
      versions.push_back(entry.read_link(name).value_or(""));
    } else if (owner == geteuid()) {
      best_effort(entry.remove_file(name));
    }
  }
  return versions;
}

}  // namespace stagehand
