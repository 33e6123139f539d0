// Returning results. It can be run again at any point: what has arrived is skipped.
#pragma once

#include "stage/delivery_rule.hpp"
#include "stage/results/report.hpp"
#include "stage/transfer.hpp"

namespace stagehand {

// The caller holds the workspace's lock.
Delivery deliver(const Job& job, const DeliveryRule& rule);

// For a job on several nodes. The entries of --stage-out, as typed, that match something that the
// job has made or changed on this one; and storing those that match on any.
Strings matched_results(Workspace& workspace);
Result<> note_matched(Workspace& workspace, Strings entries);

}  // namespace stagehand
