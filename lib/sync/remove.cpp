#include "sync/remove.hpp"

#include <unistd.h>

#include <algorithm>

#include "copy/pool.hpp"
#include "sync/blocks.hpp"
#include "sync/keep.hpp"
#include "sync/name_lock.hpp"
#include "sync/scan.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

Result<> remove_file(Pair& pair, const IndexEntry& entry, const Dir& directory,
                     const std::string& name) {
  const NameLock lock(directory, name, pair.owner.token);
  const std::string path = directory.path_of(name);
  const auto there = if_present(directory.fresh_info(name));
  Rule rule = pair.rule_now(entry);
  rule.deletes = true;
  const Action action = reconcile(Change::gone, remote_change(entry, path, there), rule).action;
  if (action == Action::hold) return cannot("read", path, there ? EIO : there.error().code);
  if (action == Action::forget) return {};
  if (!lock.is_held()) return fail("{} is being written by another job", path);
  if (action == Action::remove_keeping_older) TRY(keep_older(pair, directory, name));
  if (auto removed = directory.remove_file(name); !removed && removed.error().code != ENOENT)
    return removed;
  pair.count_removal();
  return {};
}

Result<> remove_one(Pair& pair, const IndexEntry& entry) {
  const std::string path = pair.remote_path(entry);
  const std::string name(base_name(path));
  const auto directory = Dir::open(std::string(parent_path(path)));
  auto removed = !directory                    ? Failure(directory.error())
                 : entry.remote.is_directory() ? directory->remove_empty(name)
                                               : remove_file(pair, entry, *directory, name);
  const int code = removed ? 0 : removed.error().code;
  if (!removed && code != ENOENT && code != ENOTDIR && code != ENOTEMPTY && code != EEXIST)
    return removed;
  bool has_files = false;  // that go later, as checkpoints do
  if (!removed && entry.remote.is_directory()) {
    pair.index.for_each(entry.name, [&](const IndexEntry& inner) {
      has_files = has_files || (inner.has(IndexEntry::kDisposable) && !inner.remote.is_directory());
    });
  }
  if (has_files) return {};
  forget_block_sums(pair, entry);
  pair.index.put(entry.forgotten());
  return {};
}

}  // namespace

Problems remove_remote(Pair& pair, Strings names, RemoteDirectories& directories) {
  Problems problems;
  if (names.empty()) return problems;
  if (const auto there = pair.check_remote(); !there) return {1, {there.error()}};
  std::ranges::sort(names, std::greater<>());
  const auto each_entry = [&](const std::string& name, bool are_directories,
                              const Index::Visit& act) {
    for (const auto& entry : pair.index.entries_of(name)) {
      if (entry.has(IndexEntry::kDisposable) && entry.remote.is_directory() == are_directories)
        act(entry);
    }
  };
  for (const auto& name : names)
    directories.open(parent_path(name), join_path(pair.remote, parent_path(name)));

  std::mutex mutex;
  const auto remove = [&](const IndexEntry& entry) {
    const auto removed = remove_one(pair, entry);
    const std::lock_guard lock(mutex);
    if (!removed) problems.add(removed.error());
  };
  Pool pool(pair.threads());
  for (const auto& name : names) pool.submit([&] { each_entry(name, false, remove); });
  pool.finish();
  best_effort(pair.index.load());
  for (const auto& name : names) each_entry(name, true, remove);
  return problems;
}

}  // namespace stagehand
