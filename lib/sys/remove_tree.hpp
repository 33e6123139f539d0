// Removing a tree that its owner may be changing meanwhile. Safe for root.
#pragma once

#include "sys/dir.hpp"

namespace stagehand {

// Follows no link, enters no mount and never climbs through "..". Root leaves what belongs to
// another account inside a user's directory. A missing name is no failure.
Result<> remove_tree(const Dir& parent, const std::string& name);
// The same for all that is in the directory, which stays.
Result<> remove_contents(const Dir& directory);

}  // namespace stagehand
