#include "job/cache_entry.hpp"

#include <sys/file.h>
#include <unistd.h>

#include "job/run.hpp"
#include "sys/path.hpp"

namespace stagehand {

Result<Fd> lock_cache_entry(const Dir& entry, bool wait) {
  Fd lock = TRY(entry.open_file(".", O_RDONLY | O_DIRECTORY));
  if (TEMP_FAILURE_RETRY(flock(lock.get(), LOCK_EX | (wait ? 0 : LOCK_NB))) != 0) {
    return cannot("lock", entry.path());
  }
  return lock;
}

Strings pinned_versions(const std::string& store, const Dir& entry) {
  Strings versions;
  const uid_t owner = info_of(entry.fd(), "").value_or(FileInfo{}).owner;
  for (const auto& name : entry.names().value_or(Strings{})) {
    if (!name.starts_with(kPinPrefix)) continue;
    const auto run = Run::load(join_path(
        store, name.substr(kPinPrefix.size(), name.rfind(kPinSeparator) - kPinPrefix.size())));
    if (run && run->held_since == 0 && run->identity.user == owner) {
      versions.push_back(entry.read_link(name).value_or(""));
    } else if (owner == geteuid()) {
      best_effort(entry.remove_file(name));
    }
  }
  return versions;
}

}  // namespace stagehand
