// What to return.
#pragma once

#include "stage/context.hpp"

namespace stagehand {

// When a file that the manifest calls delivered need not be sent again.
enum class Proof : uint8_t {
  manifest,     // always: scratch is not about to go, or the user has had the file
  sent,         // if it went to its own destination
  destination,  // if it is seen there now
  none,         // never: the destinations hang
};

// Strays are the job's new files that the order does not name.
enum class Strays : uint8_t {
  ignore,
  guard,  // count them if a pattern has missed, since they may be what was meant
  count,  // count them in any case
  bring,  // return them if a pattern has missed
};

struct Order {
  bool everything = false;  // every new or changed file
  std::vector<Spec> specs{};
  bool checkpoints = false;
  std::vector<Spec> put{};                   // only to be checked at their destinations
  const Environment* environment = nullptr;  // default: the one that was recorded
  bool job_is_running = false;
  bool periodic = false;  // the job did not ask, so it may be in the middle of a checkpoint
  Proof proof = Proof::manifest;
  Strays strays = Strays::ignore;
  std::string elsewhere{};  // a directory that takes all of it, under the names it has in scratch

  [[nodiscard]] bool empty() const {
    return !everything && specs.empty() && !checkpoints && put.empty();
  }
};

// What the plan returns when the job ends.
inline Order final_order(const Context& context, Proof proof = Proof::destination,
                         Strays strays = Strays::guard) {
  const Plan& plan = context.plan;
  Order order{
      .everything = context.layout.starts_inside && plan.results.empty() && !plan.no_results,
      .specs = plan.results,
      .checkpoints = !plan.checkpoints.empty(),
      .put = context.put,
      .proof = proof,
      .strays = strays};
  order.specs.insert(order.specs.end(), context.at_exit.begin(), context.at_exit.end());
  return order;
}

}  // namespace stagehand
