// From the start of a task that has its scratch, to the return of its results.
#pragma once

#include "broadcast/leader.hpp"
#include "job/lifecycle.hpp"
#include "job/supervisor.hpp"
#include "stage/checkpoint/resume.hpp"

namespace stagehand {

struct Outcome {
  int status = 0;  // the task's wait status
  bool undelivered = false;
};

struct Duties {
  bool saves_checkpoints = true;
  bool is_outermost = true;              // its caller is not in this run
  bool is_visiting = false;              // the same, and that caller goes on in the real directory
  Leader* leader = nullptr;              // set if the exit code is to cover the job's other nodes
  const Environment* metered = nullptr;  // the job's, if this task gives its receipt
  std::function<void()> start;           // lets the task run
  std::function<bool()> concludes;       // asked when it has ended
  bool releases =
      false;  // the scratch ends with the step, so that the next finds its name and space free
  std::function<WillRequeue(const Outcome& outcome, bool was_told_to_end)> will_requeue;
};

Outcome supervise(const Job& job, Supervisor& supervisor, const Duties& duties);

}  // namespace stagehand
