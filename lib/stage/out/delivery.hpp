// Returning results. It can be run again at any point: what has arrived is skipped.
#pragma once

#include "stage/order.hpp"
#include "stage/out/report.hpp"
#include "stage/transfer.hpp"

namespace stagehand {

// The caller holds the workspace's lock.
Delivery deliver(const Job& job, const Order& order);

}  // namespace stagehand
