// Bringing inputs into scratch.
#pragma once

#include "stage/in/cache.hpp"
#include "stage/selection.hpp"
#include "stage/transfer.hpp"

namespace stagehand {

Places places_of(const Workspace& workspace, const Environment& environment);

struct Inputs {
  std::vector<Route> routes;
  Listing listing;
};

// Reads only. An input that matches nothing is an error, unless it is optional.
Result<std::vector<Route>> input_routes(const std::vector<Spec>& specs, const Places& places);
Result<Inputs> list_inputs(std::vector<Route> routes, const Context& context, const Places& places,
                           int threads);

// Copies them, and enters them in the manifest. The caller holds the workspace's lock.
Result<Staged> stage_inputs(const Job& job, const std::vector<Spec>& specs,
                            const Environment& environment, Safety safety);

// "staged 3 files (1.5 MiB) into PATH in 0.1 s".
std::string opening_line(const Context& context, const Staged& staged, double seconds);

// Fills an empty scratch as the plan asks, and says so.
Result<> prepare_scratch(const Job& job, const Environment& environment,
                         const std::vector<Spec>& also);

}  // namespace stagehand
