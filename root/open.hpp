// Root's part at the start of a step: find the job's run on this node, or make one.
#pragma once

#include "store/requests.hpp"

namespace stagehand::root {

struct Opening {
  OpenReply reply;
  Fd alive{};  // until the caller has its own
};

Result<Opening> open_run(const JobOnNode& job);

// Answers the staging task's calls for room, until it has no more. A task that another plugin has
// put in a container sends its request here too, and root hands that on unread.
void serve_room(const JobOnNode& job, const std::string& run, int socket);

}  // namespace stagehand::root
