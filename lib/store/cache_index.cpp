#include "store/cache_index.hpp"

#include <unistd.h>

#include <algorithm>
#include <thread>

#include "stage/room.hpp"
#include "stage/workspace.hpp"
#include "store/cache_entry.hpp"
#include "store/keeping.hpp"
#include "sys/file_system.hpp"
#include "sys/lock.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"

namespace stagehand {
namespace {

struct Candidate {
  std::string user;
  std::string key;
  uint64_t bytes;
  int64_t used;
};

// A number from a file of the user's. It decides only which entries go.
uint64_t number_in(const Dir& directory, const std::string& name) {
  if (!directory.info(name).value_or(FileInfo{}).is_regular()) return 0;
  return std::clamp<int64_t>(to_integer(directory.read(name, 32).value_or("")).value_or(0), 0,
                             1LL << 50U);
}

Result<Dir> cache_of(const std::string& store) { return TRY(Dir::open(store)).child(kCacheName); }

std::vector<Candidate> oldest_first(const Dir& cache) {
  std::vector<Candidate> all;
  for (const auto& user : cache.names().value_or(Strings{})) {
    const auto own = cache.child(user);
    for (const auto& key : own ? own->names().value_or(Strings{}) : Strings{}) {
      const auto entry = own->child(key);
      if (!entry) continue;
      const int64_t used = entry->info(kCacheSizeName).value_or(FileInfo{}).changed;
      all.push_back({user, key, number_in(*entry, kCacheSizeName), used});
    }
  }
  std::ranges::sort(all, {}, &Candidate::used);
  return all;
}

Result<> evict(const std::string& store, const Dir& cache, const Candidate& candidate) {
  const Dir own = TRY(cache.child(candidate.user));
  const Dir entry = TRY(own.child(candidate.key));
  const Fd lock = TRY(lock_cache_entry(entry, Waiting::give_up));
  if (!pinned_versions(store, entry).empty()) return fail("it is in use");
  return throw_away(store, own, candidate.key);
}

void free_bytes(const std::string& store, uint64_t needed) {
  const auto cache = cache_of(store);
  if (!cache) return;
  const auto has_room = [&] {
    best_effort(empty_trash(store));
    return file_system_of(*cache).value_or(FileSystem{}).free >= needed;
  };
  const auto candidates = oldest_first(*cache);
  // A request that cannot be met should not cost everyone their entries.
  uint64_t reachable = has_room() ? 0 : file_system_of(*cache).value_or(FileSystem{}).free;
  for (const auto& candidate : candidates)
    reachable += candidate.bytes + candidate.bytes / 4 + kMebibyte;
  for (const auto& candidate : candidates) {
    if (reachable < needed || has_room()) return;
    best_effort(evict(store, *cache, candidate));
  }
  has_room();
}

Result<> serve(const Run& run) {
  const Dir directory = TRY(Dir::open(run.path));
  const Dir work = TRY(directory.child(kWorkName));
  const Fd lock = TRY(lock_file(directory, kEvictorName, Waiting::wait, 0644));
  close(kDetachedReadyFd);
  for (const auto until = Clock::now() + 12h;
       Clock::now() < until && run.is_indexed() && !has_started_work(run);) {
    if (const uint64_t needed = number_in(work, kRoomName)) {
      free_bytes(std::string(parent_path(run.path)), needed);
      TRY(work.remove_file(kRoomName));
    }
    std::this_thread::sleep_for(20ms);
  }
  return {};
}

}  // namespace

int trim_cache(const std::string& store, const Share& limit) {
  const auto cache = cache_of(store);
  if (!cache) return 0;
  const auto candidates = oldest_first(*cache);
  const uint64_t most = limit.of(file_system_of(*cache).value_or(FileSystem{}).capacity);
  uint64_t total = 0;
  for (const auto& candidate : candidates) total += candidate.bytes;
  int evicted = 0;
  for (const auto& candidate : candidates) {
    // One with no size is what a job left when it was cancelled in its first fetch.
    if ((total <= most && candidate.used != 0) || !evict(store, *cache, candidate)) continue;
    total -= candidate.bytes;
    ++evicted;
  }
  return evicted;
}

void stand_by_to_evict(const Run& run) {
  const std::string store(parent_path(run.path));
  const auto cache = cache_of(store);
  if ((!cache || oldest_first(*cache).empty()) && !has_trash(store)) return;
  run_detached([&] { best_effort(serve(run)); }, 1s);
}

}  // namespace stagehand
