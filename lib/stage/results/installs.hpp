// Returning what a job has changed in its environments, from the upper layers of their overlays.
#pragma once

#include "stage/results/sender.hpp"

namespace stagehand {

void return_installs(const Job& job, const DeliveryRule& rule, Books& books, Delivery& delivery);

}  // namespace stagehand
