// Open MPI's mpirun ends before the srun that it has called, and so before the nodes' files have
// reached the script. That srun sends mpirun's process id to work/hold. The supervisor then traces
// mpirun until srun hangs up, since a shell does not hear of a child's end while that is traced.
#pragma once

#include <atomic>
#include <list>
#include <thread>

#include "stage/workspace.hpp"

namespace stagehand {

class LauncherHold {
 public:
  LauncherHold(const Workspace& workspace, pid_t task);

 private:
  struct Holder {
    std::atomic<bool> has_ended = false;
    std::jthread thread;
  };

  void attend(const std::stop_token& stop);

  pid_t task_;
  Fd door_;
  std::list<Holder> holders_;
  std::jthread doorman_;
};

}  // namespace stagehand
