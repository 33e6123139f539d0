// Returning what a job has written in cached data or an environment, from its overlay's upper
// layer.
#pragma once

#include "stage/delivery_rule.hpp"
#include "stage/results/report.hpp"
#include "stage/transfer.hpp"

namespace stagehand {

// `place` counts the layout's cached paths.

// Enters what the layer hides of the cached copy, which a held run cannot keep. It asks no server.
Result<> enter_lower_layer(const Job& job, size_t place);

// Other than bytecode. What cannot be told counts as written.
bool has_written_in_layer(const Job& job, size_t place);

// Gives whether the layer has a file other than bytecode.
Result<bool> return_upper_layer(const Job& job, const DeliveryRule& rule, size_t place,
                                Delivery& delivery);

}  // namespace stagehand
