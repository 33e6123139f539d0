// Returning what a job has changed in its environments, from the upper layers of their overlays.
#pragma once

#include "stage/delivery_rule.hpp"
#include "stage/results/report.hpp"
#include "stage/transfer.hpp"

namespace stagehand {

Result<> return_installs(const Job& job, const DeliveryRule& rule, size_t environment,
                         Delivery& delivery);

}  // namespace stagehand
