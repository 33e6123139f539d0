// Deleting in a store: the name is gone at once, and the space follows.
#pragma once

#include "sys/dir.hpp"

namespace stagehand {

// Moves a directory of the store's to its trash, and starts the removal.
Result<> throw_away(const std::string& store, const Dir& parent, const std::string& name);
// Completes the removals. What must stay, such as a mount, is an error.
Result<> empty_trash(const std::string& store);

}  // namespace stagehand
