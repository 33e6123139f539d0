// --stage and --stage-env at the start of a job: right, or unstaged.
#pragma once

#include <map>

#include "job/view/overlays.hpp"
#include "stage/transfer.hpp"
#include "store/task_request.hpp"

namespace stagehand {

// Before there is a scratch: enters in the context what can be staged, and says why the rest
// cannot. `directory` is where the command starts. Gives the environments that the job uses.
Result<Strings> choose_view(Workspace& workspace, const TaskRequest& request,
                            const std::string& directory);

// Makes the copies, and says so. What cannot be copied after all is taken out of the context.
// `lowers` are cached copies of environments that the node has been sent.
Result<> stage_view(const Job& job, const Strings& appended,
                    std::map<std::string, std::string> lowers = {});

struct View {
  std::vector<Cover> covers;
  Overlays overlays;
};

// For each task.
Result<View> open_view(const Job& job);

}  // namespace stagehand
