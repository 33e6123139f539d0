// The user's side of root's errands.
#pragma once

#include "store/errands.hpp"

namespace stagehand {

Result<ErrandReply> run_errand(const ErrandRequest& request);

}  // namespace stagehand
