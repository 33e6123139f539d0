// A store's cache as root sees it: entries that it evicts whole.
#pragma once

#include "config/config.hpp"

namespace stagehand {

struct CachedEntry {
  std::string store;
  std::string user;
  std::string key;
  uint64_t bytes;  // by the user's word
  int64_t used;
};

// The least recently used first. Only root can list those of all users.
std::vector<CachedEntry> cached_entries(const std::string& store,
                                        const std::string& only_user = "");
// Fails if the entry is in use.
Result<> evict(const CachedEntry& entry);
// Evicts until the cache is within its size, or only tells what that would take.
enum class Acting : uint8_t { for_real, dry_run };
std::vector<CachedEntry> trim_cache(const std::string& store, const Share& limit,
                                    Acting acting = Acting::for_real);

}  // namespace stagehand
