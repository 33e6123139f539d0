// Which files the inputs are. Nothing here writes.
#pragma once

#include "stage/selection.hpp"

namespace stagehand {

struct Inputs {
  std::vector<Route> routes;
  Listing listing;
};

// An input that matches nothing is an error, unless it is optional.
Result<std::vector<Route>> input_routes(const std::vector<Spec>& specs, const Places& places);
Result<Inputs> list_inputs(std::vector<Route> routes, const Context& context, const Places& places,
                           int threads, Access access = Access::as_given);

}  // namespace stagehand
