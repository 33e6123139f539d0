#include "stage/in/vanished.hpp"

#include <cstdio>
#include <mutex>
#include <set>

#include "copy/pool.hpp"
#include "copy/tree.hpp"
#include "stage/baselines.hpp"
#include "stage/checkpoint/checkpoints.hpp"
#include "stage/ledger.hpp"
#include "stage/manifest.hpp"
#include "sys/path.hpp"

namespace stagehand {

constexpr int kLookers = 16;

Result<> drop_vanished(const Workspace& workspace, const Places& places) {
  Manifest manifest(workspace.directory());
  TRY(manifest.load());
  Baselines baselines(workspace.directory());
  TRY(baselines.load());
  Ledger ledger(workspace);
  // If the origin itself is out of sight, scratch may have the only copies.
  TRY(Dir::open(places.origin));
  const auto is_copy = [&](const std::string& name, const FileInfo& info, const std::string& twin) {
    if (info.is_directory())
      return !name.empty() && (manifest.knows(fact::delivered_directory(name, twin)) ||
                               manifest.knows(fact::stands_in(name)));
    return manifest.knows(fact::saved(name, info, twin)) ||
           manifest.knows(fact::delivered(name, info, twin)) ||
           (manifest.knows(fact::staged(name, info)) &&
            baselines.latest(name).value_or(Baseline{}).twin == key_of(twin));
  };
  const Tree tree = TRY(list_tree(places.scratch));
  std::mutex mutex;
  std::set<std::string, std::greater<>> vanished;  // so each directory comes after what is in it
  Pool pool(kLookers);
  for (const auto& item : tree) {
    std::string twin = join_path(places.origin, item.first);
    if (!is_copy(item.first, item.second, twin)) continue;
    pool.submit([&, twin = std::move(twin)] {
      const auto there = if_present(fresh_info_of(twin, Links::keep));
      const std::lock_guard lock(mutex);
      if (there && !*there) vanished.insert(item.first);
    });
  }
  pool.finish();
  for (const auto& name : vanished) {
    const std::string path = join_path(places.scratch, name);
    const FileInfo& info = tree.at(name);
    if (info.is_regular() &&
        (is_being_written(path) || !info_of(path).value_or(FileInfo{}).same_version(info)))
      continue;
    // Entered first, or this would pass for a removal by the job.
    ledger.add({name, join_path(places.origin, name), Placed::Role::gone});
    TRY(ledger.check());
    (void)std::remove(path.c_str());
  }
  return {};
}

}  // namespace stagehand
