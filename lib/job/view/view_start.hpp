// --stage, --stage-data and --stage-env at the start of a job: right, or unstaged.
#pragma once

#include "job/view/faithfulness.hpp"
#include "job/view/overlays.hpp"
#include "stage/transfer.hpp"
#include "store/task_request.hpp"

namespace stagehand {

// What decides on this node whether a copy may stand for a path.
Situation situation_of(const Job& job, const TaskRequest& request, const Hints& hints,
                       int64_t nodes);

// Before there is a scratch: enters in the context what can be staged, and says why the rest
// cannot. Only one of the job's nodes `speaks`.
Result<CacheChoice> choose_view(const Job& job, const TaskRequest& request, const Hints& hints,
                                int64_t nodes, bool speaks);

// Makes the copy of the origin, and says so. If it cannot after all, it takes it out of the
// context. For `apart`, see CacheChoice.
Result<> stage_directory(const Job& job, const Environment& environment, const Hints& hints,
                         const Strings& apart);

struct View {
  std::vector<Mount> mounts;
  Overlays overlays;
};

// For each task.
Result<View> open_view(const Job& job);

}  // namespace stagehand
