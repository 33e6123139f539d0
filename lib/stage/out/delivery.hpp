// Returning results. It can be run again at any point: what has arrived is skipped.
#pragma once

#include "stage/transfer.hpp"

namespace stagehand {

// What to return.
struct Order {
  bool everything = false;  // every new or changed file
  std::vector<Spec> specs{};
  bool checkpoints = false;
  const Environment* environment = nullptr;  // default: the one that was recorded
  bool job_is_running = false;
  bool periodic = false;  // the job did not ask, so it may be in the middle of a checkpoint
  bool count_left_behind = false;
  std::string elsewhere{};  // a directory that takes all of it, under the names it has in scratch

  [[nodiscard]] bool empty() const { return !everything && specs.empty() && !checkpoints; }
};

// What the plan returns when the job ends.
Order final_order(const Context& context);

struct Delivery {
  Totals returned;
  Totals left_behind;
  Problems problems;
  Strings missing;  // required results
  Strings unmatched;
  Strings notes;
  Strings places;  // where it went
  bool matched_anything = false;
  bool earlier = false;  // something had been delivered before
  bool busy = false;     // a checkpoint was being written, and was passed over
  double seconds = 0;
};

// The caller holds the workspace's lock.
Delivery deliver(const Job& job, const Order& order);

}  // namespace stagehand
