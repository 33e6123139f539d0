// Bringing in what others have done at the remote end.
#pragma once

#include "sync/pair.hpp"

namespace stagehand {

// Whether a remote name that has no entry is one that no job should get.
bool is_never_pulled(const Pair& pair, std::string_view name);

// Repeats what others have made, changed or removed at these names, or below them. It touches
// nothing that the job has changed or has open. New files use up `allowance`, and those past it
// are an error.
Result<> pull(Pair& pair, const Strings& names, Totals& allowance);

}  // namespace stagehand
