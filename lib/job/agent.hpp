// The program on a job's other nodes, as a task of the first node's agent step.
#pragma once

#include "config/config.hpp"
#include "job/role.hpp"
#include "sys/fd.hpp"

namespace stagehand {

// Does as its standard input says, until that ends.
void serve_as_agent(const TaskRequest& request, const Config& config, const Role& role, Fd room);

}  // namespace stagehand
