// The node's copy of data or of an environment, which a job sees at the real one's path.
#pragma once

#include "stage/in/cache_refresh.hpp"

namespace stagehand {

// A conda installation keeps its other environments and its downloads in these, which stay real.
inline const Strings kCondaStores{"envs", "pkgs"};

std::string cache_key(CachedPath::Kind kind, const std::string& path);

// What a copy of the path has, and in the summary what it leaves out. `unused` are names in it that
// are not worth copying. It fails with ENOSPC as soon as it has found more than `most_bytes`.
Result<CacheSource> list_cached_path(const CachedPath& wanted, const Strings& unused, int threads,
                                     uint64_t most_bytes, Access access);

// Gives a pinned version that is as new as the real files were at some time during the call.
Result<Cached> cache_path(const Job& job, const CachedPath& wanted, const Strings& unused);

}  // namespace stagehand
