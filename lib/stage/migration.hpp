// Converting the records of formats 1 and 2 to an index.
#pragma once

#include "stage/workspace.hpp"
#include "sync/index.hpp"

namespace stagehand {

// The old records tell only whether they know a version, so each changed file's destination has to
// be looked at. Where those hang, the rest is converted, and a later call completes it.
enum class Destinations : uint8_t { ask, hang };

// Does nothing for a later format. The old release's supervisor may still be adding to its records,
// so this is repeated when they have grown. The caller holds the workspace's lock.
Result<> migrate_records(const Workspace& workspace, Destinations destinations);

inline Result<> load_index(const Workspace& workspace, Index& index) {
  return migrate_records(workspace, Destinations::ask).and_then([&] { return index.load(); });
}

}  // namespace stagehand
