// A process in a job's view cannot reach the real directories. The control socket is a child of the
// supervisor, outside the view, that runs our own program for it.
#pragma once

#include <sys/types.h>

#include "stage/workspace.hpp"

namespace stagehand {

// Of this process's control socket.
std::string control_address(const Workspace& workspace);

class ControlSocket {
 public:
  // Must be made while the process has one thread.
  explicit ControlSocket(const Workspace& workspace);
  ControlSocket(const ControlSocket&) = delete;
  ControlSocket& operator=(const ControlSocket&) = delete;
  ~ControlSocket();

 private:
  std::string address_;
  pid_t process_ = -1;
};

// Has the control socket that the environment names run "stagehand ARGUMENTS". Prints what that
// printed, and gives its exit code.
Result<int> run_outside_view(const Strings& arguments, Environment environment);

}  // namespace stagehand
