// The right to mount, without the rest of root.
#pragma once

#include "sys/result.hpp"

namespace stagehand {

// For root, before it becomes a user: its capabilities then last until it executes a program.
void keep_capabilities();
// As that user: gives up all but the one that mounts. None of the user's file permissions change.
Result<> keep_only_mounting();
Result<> drop_capabilities();

// Lets a single-threaded process mount, with no more reach than its user has.
Result<> enter_user_namespace();

}  // namespace stagehand
