// The overlays on a run's cached environments. They are made in a user namespace, so they reach no
// further than their user. An overlay can be mounted only once, so all tasks on the node get clones
// from one mount namespace, which lasts while one of their supervisors has it open.
#pragma once

#include "stage/workspace.hpp"

namespace stagehand {

struct Overlays {
  Fd space;
  std::vector<Fd> mounts;  // one for each of the layout's environments
};

// Makes the directories of one, on a cached copy.
Result<> prepare_overlay(const Workspace& workspace, size_t index, const std::string& lower);

Result<Overlays> open_overlays(const Workspace& workspace);

}  // namespace stagehand
