// Names in the copy of an origin that lead to the real files. Each is an empty stand-in there, with
// the real one mounted on it. work/shown lists them.
#pragma once

#include "stage/workspace.hpp"

namespace stagehand {

struct Passthrough {
  std::string name;
  bool is_directory = false;
};

// Makes the stand-ins, and the directories that hold them.
Result<> make_stand_ins(const Workspace& workspace, const std::vector<Passthrough>& all);

// Nothing, if the job has moved one since the last call of follow_shown.
Result<std::optional<Strings>> shown_names(const Workspace& workspace);
// Where the job has renamed a directory above a stand-in, moves the real file likewise. On its way
// that lies in ORIGIN/moving-JOBID, while `make_way` frees the new names. The caller holds the
// workspace's lock.
Result<> follow_shown(const Workspace& workspace,
                      const std::function<Result<>(const Strings& names)>& make_way);
Result<> forget_shown(const Workspace& workspace);

}  // namespace stagehand
