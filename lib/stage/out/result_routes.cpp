#include "stage/out/result_routes.hpp"

#include <algorithm>

#include "stage/checkpoint/checkpoints.hpp"
#include "stage/source.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

struct Finder {
  const Order& order;
  const Places& places;
  const Excludes& excludes;
  Delivery& delivery;
  ResultRoutes found{};

  [[nodiscard]] Result<std::vector<Route>> matches(const Spec& spec, int tag) const {
    std::vector<Route> routes = TRY(routes_for(spec, Direction::out, places, tag));
    std::erase_if(routes,
                  [&](const Route& route) { return excludes.cover(places.name_of(route.source)); });
    return routes;
  }

  // They do not count as a match for --stage-out, whose patterns may all be mistaken.
  void add_checkpoints(const Spec& spec) {
    auto routes = matches(spec, 0);
    if (!routes) {
      // The walk of all scratch finds them anyway.
      if (order.everything) return;
      return delivery.problems.add(
          within("checkpoint " + excerpt(spec.source), routes.error()).value());
    }
    for (auto& route : *routes) {
      add_once(delivery.places, places.origin);
      found.named.insert(route.source);
      if (!order.everything) found.copied.push_back(std::move(route));
    }
  }

  void add_results(const Spec& spec, int tag) {
    auto routes = matches(spec, tag | (spec.destination.empty() ? 0 : kRenamed) |
                                    (spec.has_flag("replace") ? kReplaces : 0));
    if (!routes) {
      return delivery.problems.add(
          within("result " + excerpt(spec.source), routes.error()).value());
    }
    if (routes->empty()) {
      (spec.has_flag("required") ? delivery.missing : delivery.unmatched).push_back(spec.source);
    }
    for (auto& route : *routes) {
      delivery.matched_anything = true;
      const bool at_home = path_below(places.origin, normal_path(route.destination)).has_value();
      add_once(delivery.places, at_home && spec.destination.empty()
                                    ? places.origin
                                    : shown_path(parent_path(route.destination)));
      found.named.insert(route.source);
      if (spec.has_flag("pack")) {
        std::vector<Route>& members = found.archives[route.destination];
        route.destination = join_path("/", places.name_of(route.source));
        found.packed.insert(route.source);
        members.push_back(std::move(route));
      } else {
        found.copied.push_back(std::move(route));
      }
    }
  }
};

}  // namespace

ResultRoutes result_routes(const Order& order, const Plan& plan, const Places& places,
                           const Excludes& excludes, Delivery& delivery) {
  Finder finder{order, places, excludes, delivery};
  if (order.everything) {
    finder.found.copied.push_back({places.scratch, places.origin});
    add_once(delivery.places, places.origin);
  }
  if (order.checkpoints) {
    for (const auto& spec : checkpoint_specs(plan)) finder.add_checkpoints(spec);
  }
  for (const auto& spec : order.specs) {
    finder.add_results(spec, std::ranges::count(plan.results, spec) > 0 ? kOfStageOut : 0);
  }
  return std::move(finder.found);
}

}  // namespace stagehand
