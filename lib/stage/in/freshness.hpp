// The two proofs that a cache entry is fresh which need no look at each file: another job's check
// that began after this job had arrived, and the seal of a tree below stage.sealed.
#pragma once

#include "stage/in/locked_cache_entry.hpp"
#include "stage/transfer.hpp"

namespace stagehand {

class Freshness {
 public:
  // Comes before the wait for the entry's lock. `unused` is what a copy of `path` is to leave out.
  static Result<Freshness> on_arrival(const Job& job, const std::string& key,
                                      const std::string& path, const Strings& unused);

  [[nodiscard]] bool is_sealed() const { return !stamps_.empty(); }
  [[nodiscard]] std::optional<CacheVersion> proven_version(const LockedCacheEntry& entry) const;

  // These go around a check of each file. The first gives the check's token.
  static Result<std::string> begin_check(const LockedCacheEntry& entry);
  // `directories` are the names of all those in the version's tree.
  [[nodiscard]] Result<> end_check(const LockedCacheEntry& entry, const std::string& token,
                                   const CacheVersion& version, const Strings& directories) const;

 private:
  [[nodiscard]] Result<std::string> seal_of(const CacheVersion& version) const;

  std::string earlier_check_;  // the token of the last that began before the arrival
  std::string stamps_;         // of the real path and those above it; empty unless it is sealed
};

}  // namespace stagehand
