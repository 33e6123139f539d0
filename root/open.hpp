// Root's part at the start of a step: find the job's run on this node, or make one.
#pragma once

#include "store/requests.hpp"

namespace stagehand::root {

struct Opening {
  OpenReply reply;
  Fd alive{};  // the run's lock, until the step has taken its own
};

Result<Opening> open_run(const JobOnNode& job);

}  // namespace stagehand::root
