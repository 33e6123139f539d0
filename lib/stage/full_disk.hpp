// Whether a run's scratch disk has been seen full. Any file that the job wrote may then be cut
// short, whatever its exit code says.
#pragma once

#include <thread>

#include "stage/workspace.hpp"

namespace stagehand {

// The record is made while there is room, and rewritten in place.
Result<> start_disk_record(const Workspace& workspace);
// Looks at the disk, and records it if it is full.
bool disk_is_full(const Workspace& workspace);
Result<bool> disk_was_full(const Workspace& workspace);
// Looks a few times a second, until the thread is stopped.
std::jthread watch_disk(const Workspace& workspace);

}  // namespace stagehand
