// A copy as a job makes it: within the site's limits, and visible to the user and the admin.
#pragma once

#include "config/config.hpp"
#include "copy/copy.hpp"
#include "job/workspace.hpp"

namespace stagehand {

// All that staging and delivery work with.
struct Job {
  Workspace& workspace;
  const Config& config;
  const std::atomic<bool>* stop = nullptr;

  [[nodiscard]] const Context& context() const { return workspace.context; }
  [[nodiscard]] int threads(const std::vector<Route>& routes) const;
};

CopyReport transfer(const Job& job, Direction direction, Listing& listing, CopyOptions options);

}  // namespace stagehand
