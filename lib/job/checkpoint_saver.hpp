// Saving checkpoints while the job runs.
#pragma once

#include <condition_variable>
#include <thread>

#include "job/supervisor.hpp"
#include "stage/delivery_rule.hpp"
#include "stage/transfer.hpp"

namespace stagehand {

class CheckpointSaver {
 public:
  CheckpointSaver(const Job& job, const Supervisor& supervisor);
  CheckpointSaver(const CheckpointSaver&) = delete;
  CheckpointSaver& operator=(const CheckpointSaver&) = delete;
  // Abandons a save that is under way. The last good copy stays.
  ~CheckpointSaver() { stopped_ = true; }

 private:
  void run(const std::stop_token& stop);
  // Gives whether a checkpoint was in the middle of being written.
  bool save(Trigger trigger);

  std::atomic<bool> stopped_ = false;
  Workspace workspace_;  // its own, since the origin's path may change
  Job job_;
  const Supervisor& supervisor_;
  Strings said_;
  std::jthread thread_;
};

}  // namespace stagehand
