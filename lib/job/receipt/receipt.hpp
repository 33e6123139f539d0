// What a job is told of its use, and what to ask for next time.
#pragma once

#include "job/receipt/usage.hpp"
#include "stage/transfer.hpp"
#include "store/task_request.hpp"

namespace stagehand {

// The first line has the figures, and any advice on memory. Each other piece of advice has its own.
// `environment` tells what the job asked for. Advice on CPUs, GPUs and time needs a run of `least`.
Strings receipt_for(const Usage& usage, const Environment& environment, Seconds least,
                    const std::optional<TimeLimit>& time);

// To the job, to syslog, and to the run's record for the node's metrics.
void issue_receipt(const Job& job, const TaskRequest& request, const Usage& usage);

}  // namespace stagehand
