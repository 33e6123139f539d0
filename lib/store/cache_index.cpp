#include "store/cache_index.hpp"

#include <algorithm>

#include "store/cache_entry.hpp"
#include "store/trash.hpp"
#include "sys/file_system.hpp"

namespace stagehand {
namespace {

// A number from a file of the user's. It decides only which entries go.
uint64_t size_of(const Dir& entry) {
  if (!entry.info(kCacheSizeName).value_or(FileInfo{}).is_regular()) return 0;
  return std::clamp<int64_t>(to_integer(entry.read(kCacheSizeName, 32).value_or("")).value_or(0), 0,
                             1LL << 50U);
}

Result<Dir> cache_of(const std::string& store) { return TRY(Dir::open(store)).child(kCacheName); }

}  // namespace

std::vector<CachedEntry> cached_entries(const std::string& store, const std::string& only_user) {
  std::vector<CachedEntry> all;
  const auto cache = cache_of(store);
  if (!cache) return all;
  for (const auto& user :
       only_user.empty() ? cache->names().value_or(Strings{}) : Strings{only_user}) {
    const auto own = cache->child(user);
    for (const auto& key : own ? own->names().value_or(Strings{}) : Strings{}) {
      const auto entry = own->child(key);
      if (!entry) continue;
      const int64_t used = entry->info(kCacheSizeName).value_or(FileInfo{}).changed;
      all.push_back({store, user, key, size_of(*entry), used});
    }
  }
  std::ranges::sort(all, {}, &CachedEntry::used);
  return all;
}

static Result<> remove_unused(const CachedEntry& entry, Acting acting) {
  const Dir own = TRY(TRY(cache_of(entry.store)).child(entry.user));
  const Dir directory = TRY(own.child(entry.key));
  const Fd lock = TRY(lock_cache_entry(directory, Waiting::give_up));
  if (!pinned_versions(entry.store, directory).empty())
    return fail("{} is in use", directory.path());
  return acting == Acting::dry_run ? Result<>{} : throw_away(entry.store, own, entry.key);
}

Result<> evict(const CachedEntry& entry) { return remove_unused(entry, Acting::for_real); }

std::vector<CachedEntry> trim_cache(const std::string& store, const Share& limit, Acting acting) {
  std::vector<CachedEntry> evicted;
  const auto entries = cached_entries(store);
  const uint64_t most =
      limit.of(Dir::open(store).and_then(file_system_of).value_or(FileSystem{}).capacity);
  uint64_t total = 0;
  for (const auto& entry : entries) total += entry.bytes;
  for (const auto& entry : entries) {
    // An entry with no size is what a job left when it was cancelled in its first fetch.
    if ((total <= most && entry.used != 0) || !remove_unused(entry, acting)) continue;
    total -= entry.bytes;
    evicted.push_back(entry);
  }
  return evicted;
}

}  // namespace stagehand
