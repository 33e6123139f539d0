// Past jobs, as sacct tells of them.
#pragma once

#include <map>

#include "sys/clock.hpp"
#include "sys/result.hpp"
#include "sys/strings.hpp"

namespace stagehand::cli {

// USER|UID|ACCOUNT|QOS|PARTITION|NODES|CPUS|MEGABYTES|GPUS|MINUTES|ARRAY|TYPED|NAME|DIRECTORY.
// GPUS is empty, COUNT or TYPE:COUNT. Free text is percent-encoded.
// TYPED has a letter for each of these that the command line shows: an [i]nteractive job; a
// [c]omplete request, with no script; e[x]clusive; -[w]; a [t]ime, [m]emory, [p]artition, [a]ccount
// or [q]OS; and [0] for all of a node's memory. Its --stage options follow, each after a space.
using PastJob = std::string;

// With how often each was submitted. An array counts once. sacct does not keep its throttle, so the
// most tasks that ran at once stand for that.
Result<std::map<PastJob, int64_t>> past_jobs(Seconds since);

}  // namespace stagehand::cli
