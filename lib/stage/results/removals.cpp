#include "stage/results/removals.hpp"

#include <algorithm>

#include "copy/pool.hpp"
#include "sync/name_lock.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

// Gives whether it was removed.
Result<bool> remove_one(const Placed& placed, const std::string& token) {
  const auto directory = TRY(if_present(Dir::open(std::string(parent_path(placed.path)))));
  const std::string name(base_name(placed.path));
  if (!directory) return false;
  if (placed.there.is_directory()) return directory->remove_empty(name).has_value();
  const NameLock lock(*directory, name, token);
  const auto there = TRY(if_present(directory->fresh_info(name)));
  if (!there || !is_as_placed(*there, placed) || !lock.is_held()) return false;
  TRY(directory->remove_file(name));
  return true;
}

}  // namespace

bool is_as_placed(FileInfo there, const Placed& placed) {
  if (placed.there.changed == 0) there.changed = 0;
  return there.same_version(placed.there);
}

CopyReport remove_placed(const Job& job, std::vector<Placed> gone, Ledger& ledger) {
  CopyReport report;
  if (gone.empty()) return report;
  std::mutex mutex;
  const auto remove = [&](const Placed& placed) {
    const auto removed = remove_one(placed, job.workspace.token());
    if (removed) ledger.add({placed.name, placed.path, Placed::Role::gone});
    const std::lock_guard lock(mutex);
    if (!removed) report.problems.add(removed.error());
    if (removed.value_or(false) && !placed.there.is_directory()) report.copied.add(placed.there);
  };
  std::ranges::sort(gone, std::greater<>(), &Placed::name);
  Pool pool(job.threads({{gone[0].path, gone[0].path}}));
  for (const auto& placed : gone) {
    if (!placed.there.is_directory()) pool.submit([&] { remove(placed); });
  }
  pool.finish();
  for (const auto& placed : gone) {
    if (placed.there.is_directory()) remove(placed);
  }
  return report;
}

}  // namespace stagehand
