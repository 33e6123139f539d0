// The overlays on a run's cached paths. They are made in a user namespace, so they reach no
// further than their user. An overlay can be mounted only once, so all tasks on the node get clones
// from one mount namespace, which lasts while one of their supervisors has it open.
#pragma once

#include "stage/in/locked_cache_entry.hpp"

namespace stagehand {

struct Overlays {
  Fd space;
  std::vector<Fd> mounts;  // one for each of the layout's cached paths that is not read-only
};

// Makes the directories of one, on a cached copy.
Result<> prepare_overlay(const Workspace& workspace, size_t index, const std::string& lower);

Result<CacheVersion> version_under(const Workspace& workspace, size_t index);
// Whether the caller can have overlays on that directory's disk.
Result<> check_overlays(const std::string& directory);

Result<Overlays> open_overlays(const Workspace& workspace);

}  // namespace stagehand
