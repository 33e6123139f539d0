#pragma once

#include "stage/selection.hpp"

namespace stagehand {

// Removes from scratch the unchanged copies of files that have since gone from the origin.
Result<> drop_vanished(const Workspace& workspace, const Places& places);

}  // namespace stagehand
