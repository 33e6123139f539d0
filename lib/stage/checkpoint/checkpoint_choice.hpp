// Whether a checkpoint that has changed may take the place of the saved one.
#pragma once

#include "copy/listing.hpp"
#include "stage/manifest.hpp"
#include "stage/order.hpp"

namespace stagehand {

enum class Saving : uint8_t {
  now,
  later,   // the job is in the middle of it
  beside,  // it may be cut off, so the saved one stays
};

// `name` is its path in scratch.
Saving saving_of(const Found& checkpoint, std::string_view name, const Order& order,
                 const Context& context, const Manifest& manifest);

}  // namespace stagehand
