// The hub is no descendant of the supervisor, which would take the programs that it runs for the
// job's own.
#pragma once

#include "config/config.hpp"
#include "job/nodes/company.hpp"
#include "stage/workspace.hpp"
#include "store/hub_talk.hpp"

namespace stagehand {

// Gives a connection to it. It ends when that is closed.
Result<Fd> start_hub(const TaskRequest& request, const Config& config, const Company& company,
                     const Workspace& workspace);

}  // namespace stagehand
