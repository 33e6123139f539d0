// The node's side of "stagehand status" and "stagehand tail": a step that only looks at the job's
// run.
#pragma once

#include "stage/transfer_event.hpp"
#include "store/task_request.hpp"

namespace stagehand {

struct NodeStatus {
  std::string node;
  Phase phase = Phase::opened;
  std::string scratch{};
  uint64_t scratch_bytes = 0;
  std::optional<std::string> progress{};  // a TransferProgress
  std::optional<int64_t> last_save{};     // by wall_clock()

  static void members(auto& self, auto each) {
    each("node", self.node);
    each("phase", self.phase);
    each("scratch", self.scratch);
    each("bytes", self.scratch_bytes);
    each("progress", self.progress);
    each("saved", self.last_save);
  }
};

// With no argument to the step's command, it prints a NodeStatus. Otherwise the last is a name in
// scratch, and the others are options of tail(1). Gives the exit code.
int serve_peek(const TaskRequest& request);

}  // namespace stagehand
