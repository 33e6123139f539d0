// --stage and --stage-env at the start of a job: right, or unstaged.
#pragma once

#include <map>

#include "job/view/overlays.hpp"
#include "script/hints.hpp"
#include "stage/transfer.hpp"
#include "store/task_request.hpp"

namespace stagehand {

// Before there is a scratch: enters in the context what can be staged, and says why the rest
// cannot. Gives the environments that the job uses. Only one of its nodes `speaks`.
Result<Strings> choose_view(Workspace& workspace, const TaskRequest& request, const Hints& hints,
                            int64_t nodes, bool speaks);

// Both make their copies, and say so. What cannot be copied after all is taken out of the context.
Result<> stage_directory(const Job& job, const Environment& environment, const Hints& hints);
// This comes last, and saves the context. `lowers` are cached copies that the node has been sent.
Result<> stage_environments(const Job& job, std::map<std::string, std::string> lowers = {});

struct View {
  std::vector<Mount> mounts;
  Overlays overlays;
};

// For each task.
Result<View> open_view(const Job& job);

}  // namespace stagehand
