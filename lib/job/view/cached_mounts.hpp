// --stage-data and --stage-env on a node: the copies in its cache, and how tasks see them.
#pragma once

#include <map>

#include "stage/transfer.hpp"
#include "store/view.hpp"

namespace stagehand {

// Makes the copies that the layout names, and says so. What cannot be copied after all is taken out
// of the layout. This comes last in staging, and saves the context. `sent` has, by their paths, the
// copies that the job's first node has sent.
Result<> stage_cached_paths(const Job& job, const std::map<std::string, std::string>& sent = {});

Result<std::vector<Mount>> cached_mounts(const Workspace& workspace);

}  // namespace stagehand
