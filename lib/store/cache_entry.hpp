// One input in a user's cache on a node.
//
//   STORE/cache/UID/KEY/current       a link to the latest version
//   STORE/cache/UID/KEY/VERSION/      tree/, its manifest, and a summary
//   STORE/cache/UID/KEY/pin.RUN@VERSION   a link to a version that the run uses
//   STORE/cache/UID/KEY/size          in bytes; its time is that of the last use
//
// A version never changes, so a refresh cannot disturb a job that is running.
#pragma once

#include "sys/lock.hpp"

namespace stagehand {

inline constexpr const char* kCacheName = "cache";
inline constexpr const char* kCacheSizeName = "size";
inline constexpr std::string_view kPinPrefix = "pin.";
inline constexpr char kPinSeparator = '@';

// The directory of the caller's entries.
std::string own_cache(const std::string& store);

// A lock on the directory itself, so that root need open nothing that the user made in it.
Result<Fd> lock_cache_entry(const Dir& entry, Waiting waiting);

// The versions that live runs of the entry's owner use.
Strings pinned_versions(const std::string& store, const Dir& entry);

}  // namespace stagehand
