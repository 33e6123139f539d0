// The node's side of "stagehand status", "tail" and "save": a step that is no part of the job's
// work.
#pragma once

#include "config/config.hpp"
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

struct NodeSave {
  std::string node;
  uint64_t files = 0;
  uint64_t bytes = 0;
  std::string problem{};

  static void members(auto& self, auto each) {
    each("node", self.node);
    each("files", self.files);
    each("bytes", self.bytes);
    each("problem", self.problem);
  }
};

inline constexpr const char* kSaveWord = "save";

// With no argument to the step's command, it prints a NodeStatus, and with kSaveWord a NodeSave.
// Otherwise the last is a file of the job's, and the others are options of tail(1). Gives the exit
// code.
int serve_peek(const TaskRequest& request, const Config& config);

}  // namespace stagehand
