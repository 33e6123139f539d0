// Files whose writers the supervisor kills when the job's command has ended.
#pragma once

#include <map>

#include "stage/workspace.hpp"

namespace stagehand {

class InterruptedWrites {
 public:
  explicit InterruptedWrites(const Workspace& workspace) : workspace_(workspace) {}

  // Before this process's descendants are killed.
  void find();
  // Afterwards: tells the user, and records them, so that none replaces a file.
  void enter() const;

 private:
  const Workspace& workspace_;
  std::map<std::string, std::string> writers_;  // by the file's name in scratch
};

}  // namespace stagehand
