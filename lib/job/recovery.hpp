// Fetching results on the node that holds them, as their user.
#pragma once

#include <atomic>

#include "config/config.hpp"
#include "stage/workspace.hpp"

namespace stagehand {

enum class Recovered : uint8_t { nothing_held, all, not_all };

struct Recovery {
  uint32_t job;
  std::string node;
  Strings stores;
  std::string directory;  // takes the results in place of their destinations, if it is not empty
  const Config& config;
  const std::atomic<bool>* stop;
};

// Tells the user what went wrong. "Nothing" is said only of stores and runs that could all be read.
Recovered recover(const Recovery& recovery);

}  // namespace stagehand
