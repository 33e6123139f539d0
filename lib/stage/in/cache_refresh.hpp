// Bringing a cache entry up to date with a listing of its source.
#pragma once

#include "stage/in/locked_cache_entry.hpp"
#include "stage/transfer.hpp"

namespace stagehand {

struct Staged {
  Totals all;
  Totals cached;  // of which the node had already

  Staged& operator+=(const Staged& more) {
    all += more.all;
    cached += more.cached;
    return *this;
  }
};

struct CacheSource {
  enum class Use : uint8_t {
    linked,
    unpacked,  // the listing has archives, so no file of an earlier version can be kept
    mounted,   // the modes and times of its directories count too
  };

  Use use;
  std::string label;
  Listing listing;
  std::string top;  // the listing's destinations lie below this path, which stands for the tree
  CacheSummary summary{};
  // Fills the tree with what an earlier version could not supply. It may bring the listing's stamps
  // up to what it has copied.
  std::function<Result<>(Listing& missing, const std::string& tree)> fetch{};
};

struct Cached {
  CacheVersion version;
  Staged staged;
};

// Makes a new version unless the current one is intact and matches the source, and pins it.
Result<Cached> refresh_entry(const LockedCacheEntry& entry, CacheSource source);

// For a `fetch`.
CopyOptions cache_copy_options(int threads);

}  // namespace stagehand
