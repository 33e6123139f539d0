// Root's part at the start of a step: find the job's run on this node, or make one.
#pragma once

#include "store/requests.hpp"

namespace stagehand::root {

struct Opening {
  OpenReply reply;
  Fd alive{};  // until the caller has its own
};

Result<Opening> open_run(const JobOnNode& job);

// Answers the staging task's calls for room, until it has no more.
void serve_room(const JobOnNode& job, const std::string& run, int socket);

}  // namespace stagehand::root
