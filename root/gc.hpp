// Clearing up a node: results that are held, and runs whose epilog never came.
#pragma once

#include <functional>
#include <set>

#include "store/run.hpp"

namespace stagehand {

// Those that are running, suspended or completing, on any node.
using ActiveJobs = std::set<uint32_t>;

struct Collected {
  Run run;
  std::string outcome;  // "delivered", "held", "expired", "running" or "failed"
  std::string problem{};
};

// The controller is asked after the runs are listed, so that none is newer than its answer.
std::vector<Collected> collect(const Config& config, const std::string& node,
                               const std::function<std::optional<ActiveJobs>()>& ask_active);

}  // namespace stagehand
