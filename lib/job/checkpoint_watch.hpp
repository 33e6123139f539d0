// Telling finished checkpoints from those that a signal cut off, and from logs.
//
// A file whose writer was killed looks like any other. What shows is when it was opened and closed,
// so the watch notes that, and enters a checkpoint as whole only when that is
// clear.
#pragma once

#include <map>
#include <set>
#include <thread>

#include "job/write_events.hpp"
#include "stage/checkpoint/checkpoints.hpp"
#include "stage/records.hpp"

namespace stagehand {

class CheckpointWatch {
 public:
  CheckpointWatch(const Workspace& workspace, Checkpoints checkpoints,
                  const Supervisor& supervisor);
  CheckpointWatch(const CheckpointWatch&) = delete;
  CheckpointWatch& operator=(const CheckpointWatch&) = delete;
  ~CheckpointWatch() { stop(); }

  // One task on a node is enough.
  void start();
  // The last word, once the task has ended with this wait status.
  void settle(int status);

 private:
  enum class Files : uint8_t { were_there, are_new };
  struct Open {
    std::vector<int64_t> times;  // of each opening that has not been closed
    bool writer_listens = false;
    std::map<std::string, int64_t>
        outlasted;  // checkpoints that were finished meanwhile, and when first
  };

  void stop();
  void watch_tree(const std::string& below, Files files);
  void read_events(const std::stop_token& stop = {});
  void note_event(const std::string& name, uint32_t mask, int64_t now);
  void find_logs(const std::string& finished, int64_t now);
  void find_writers();
  void enter_if_whole(const std::string& name, const FileInfo& info, Task task);

  std::string scratch_;
  std::string known_as_;
  int64_t started_ = wall_clock();
  Checkpoints checkpoints_;
  const Supervisor& supervisor_;
  const Workspace& workspace_;
  FactSet facts_ = write_events(workspace_);
  Fd events_;
  Fd wake_;
  std::map<int, std::string> directories_;
  std::map<std::string, Open> open_;
  std::set<std::string> logs_;
  std::map<std::string, WriteEvents> write_events_;
  std::map<std::string, int64_t> undecided_;  // since when
  Clock::time_point next_census_;
  std::jthread thread_;
};

}  // namespace stagehand
