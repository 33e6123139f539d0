// A process in a job's view cannot reach the real directories. The usher is a child of the
// supervisor, outside the view, that runs our own program for it.
#pragma once

#include <sys/types.h>

#include "stage/workspace.hpp"

namespace stagehand {

// Of this process's usher.
std::string usher_address(const Workspace& workspace);

class Usher {
 public:
  // Must be made while the process has one thread.
  explicit Usher(const Workspace& workspace);
  Usher(const Usher&) = delete;
  Usher& operator=(const Usher&) = delete;
  ~Usher();

 private:
  std::string address_;
  pid_t process_ = -1;
};

// Has the usher that the environment names run "stagehand ARGUMENTS". Prints what that printed, and
// gives its exit code.
Result<int> run_outside_view(const Strings& arguments, Environment environment);

}  // namespace stagehand
