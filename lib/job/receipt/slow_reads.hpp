// Which option would have spared a job its waits for a file server.
#pragma once

#include "job/receipt/reads.hpp"
#include "job/receipt/usage.hpp"
#include "stage/transfer.hpp"
#include "store/task_request.hpp"

namespace stagehand {

// The longest waits first. It asks the server only after significant waits, and then in a child
// process, for a few seconds at most.
std::vector<SlowRead> find_slow_reads(const Job& job, const TaskRequest& request,
                                      const ReadTally& tally, Clock::duration elapsed);

// With a path that --stage-data or --stage-env reads as plain text, quoted for a shell.
std::string option_with_path(std::string_view option, const std::string& path);

}  // namespace stagehand
