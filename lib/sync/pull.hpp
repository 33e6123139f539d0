// Bringing in what others have done at the remote end.
#pragma once

#include "sync/pair.hpp"

namespace stagehand {

// A directory with no more entries is followed closely.
inline constexpr size_t kFewNames = 63;

// Whether a remote name that has no entry is one that no job should get.
bool is_never_pulled(const Pair& pair, std::string_view name);

// Repeats what others have made, changed or removed at these names, or below them. It touches
// nothing that the job has changed or has open. If the files that have come in would exceed
// `limit`, that is an error with the code EFBIG.
Result<> pull(Pair& pair, const Strings& names, const Totals& limit);

}  // namespace stagehand
