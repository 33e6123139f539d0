// From the start of a task that has its scratch, to the return of its results.
#pragma once

#include "job/lifecycle.hpp"
#include "job/supervisor.hpp"

namespace stagehand {

struct Duties {
  bool saves_checkpoints = true;
  std::function<void()> start;      // lets the task run
  std::function<bool()> concludes;  // asked when it has ended
};

struct Outcome {
  int status = 0;  // the task's wait status
  std::optional<Conclusion> conclusion;
};

Outcome see_through(const Job& job, Supervisor& supervisor, const Duties& duties);

}  // namespace stagehand
