// Past jobs, as sacct tells of them.
#pragma once

#include <map>

#include "sys/clock.hpp"
#include "sys/result.hpp"
#include "sys/strings.hpp"

namespace stagehand::cli {

// USER|UID|ACCOUNT|QOS|PARTITION|NODES|CPUS|MEGABYTES|GPUS|MINUTES|ARRAY|KIND, where the kind has
// an "i" if the job was interactive and an "s" if it staged files.
using PastJob = std::string;

// With how often each was submitted. An array counts once. sacct does not keep its throttle, so the
// most tasks that ran at once stand for that.
Result<std::map<PastJob, int64_t>> past_jobs(Seconds since);

}  // namespace stagehand::cli
