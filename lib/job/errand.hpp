// The user's side of what root asks for once a job has ended.
#pragma once

#include "store/errands.hpp"

namespace stagehand {

Result<ErrandReply> run_errand(const ErrandRequest& request);

}  // namespace stagehand
