// Notes in the user's home of results that are held on a node, so that a login node can list them.
// They are best effort: the quota that stopped the results may stop the note.
#pragma once

#include "stage/workspace.hpp"

namespace stagehand {

struct HeldNote {
  std::string file;  // the note's own
  std::string job;
  std::string node;
  std::string origin;
  std::string path;
  std::string account;
  std::string partition;
  int64_t expires = 0;
};

Result<> write_held_note(const Workspace& workspace, Seconds keep);
void remove_held_note(const Workspace& workspace);
std::vector<HeldNote> read_held_notes(const std::string& home);

}  // namespace stagehand
