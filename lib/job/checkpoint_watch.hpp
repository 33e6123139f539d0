// Telling finished checkpoints from those that a signal cut off.
//
// A file whose writer was killed looks like any other. What shows is when it was closed, so the
// watch notes that, and enters a checkpoint in the manifest as whole only when that is clear.
#pragma once

#include <map>
#include <mutex>
#include <thread>

#include "job/supervisor.hpp"
#include "stage/checkpoint/checkpoints.hpp"
#include "stage/manifest.hpp"

namespace stagehand {

// What was seen of a checkpoint that nothing has open any more. Times are by wall_clock().
struct Sighting {
  int64_t opened = 0;  // 0 if it was not seen
  int64_t closed = 0;
  int64_t modified = 0;
  bool renamed = false;  // it came to its name by a rename
};

// `exited` is by its own choice, and not with a shell's code for a signal.
enum class Task : uint8_t { running_or_killed, exited };

bool is_whole(const Sighting& file, const Ending& ending, Task task, int64_t now);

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

  void stop();
  void watch_tree(const std::string& below, Files files);
  void read_events();
  void enter_if_whole(const std::string& name, const FileInfo& info, Task task);

  std::string scratch_;
  Checkpoints checkpoints_;
  const Supervisor& supervisor_;
  Manifest manifest_;
  Fd events_;
  Fd wake_;
  std::map<int, std::string> directories_;
  std::map<std::string, Sighting> sightings_;
  std::map<std::string, int64_t> undecided_;  // since when
  std::jthread thread_;
};

}  // namespace stagehand
