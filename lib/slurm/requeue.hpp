// A batch job that a node cannot start goes back to the queue, as its own user.
#pragma once

#include "sys/environment.hpp"

namespace stagehand {

struct NodeFault {
  Strings nodes;
  bool may_pass = false;  // the room is only reserved to others
};

// Gives whether the job has been requeued. It is kept off those nodes if others could run it.
// Signals that end a job are ignored from here on, since the requeue sends them.
bool requeue_away(const NodeFault& fault, const Environment& job);

}  // namespace stagehand
