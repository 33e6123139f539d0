// Which of the saved checkpoints the program has rotated away.
#pragma once

#include <functional>

#include "sync/entry.hpp"

namespace stagehand {

// The checkpoints that have left scratch, and whose successors are in scratch and have arrived. A
// file or directory is succeeded by a later one beside it, of the same kind and with a name like
// its own.
std::vector<IndexEntry> rotated_away(
    const std::vector<IndexEntry>& checkpoints,
    const std::function<bool(std::string_view name)>& is_in_scratch);

}  // namespace stagehand
