#include "stage/results/result_routes.hpp"

#include "stage/checkpoint/checkpoints.hpp"
#include "stage/source.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

struct RouteFinder {
  const DeliveryRule& rule;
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

  // If the unlisted files are to be brought, what could not be looked for is among them.
  void not_found(std::string_view kind, const Spec& spec, const Error& error) {
    delivery.missed = true;
    if (rule.unlisted != Unlisted::bring)
      delivery.problems.add(within(text("{} {}", kind, excerpt(spec.source)), error).value());
  }

  // Checkpoints do not count as a match for --stage-out, whose patterns may all be mistaken.
  void add_checkpoints(const Spec& spec) {
    auto routes = matches(spec, 0);
    if (!routes) {
      // The walk of all scratch finds them anyway.
      if (rule.everything) return;
      return not_found("checkpoint", spec, routes.error());
    }
    for (auto& route : *routes) {
      add_once(delivery.places, places.origin);
      found.named.insert(route.source);
      if (!rule.everything) found.copied.push_back(std::move(route));
    }
  }

  void add_results(const Spec& spec, int tag) {
    auto routes = matches(spec, tag | (spec.destination.empty() ? 0 : kRenamed) |
                                    (spec.has_flag("replace") ? kReplaces : 0));
    if (!routes) return not_found("result", spec, routes.error());
    if (routes->empty()) delivery.unmatched.push_back(spec.source);
    for (auto& route : *routes) {
      delivery.matched_anything = true;
      const bool at_home = path_below(places.origin, normal_path(route.destination)).has_value();
      add_once(delivery.places, at_home && spec.destination.empty()
                                    ? places.origin
                                    : shown_path(parent_path(route.destination)));
      found.named.insert(route.source);
      if (spec.has_flag("pack")) found.packed.insert(route.source);
      add_route(spec, std::move(route));
    }
  }

  // The files that "put" has sent come last, and give way to the job's results.
  void add_put(const Spec& spec) {
    for (auto& route : matches(spec, kWasPut).value_or(std::vector<Route>{})) {
      const auto archive = found.archives.find(route.destination);
      if (archive == found.archives.end() || archive->second[0].tag == kWasPut)
        add_route(spec, std::move(route));
    }
  }

  void add_route(const Spec& spec, Route route) {
    if (!spec.has_flag("pack")) return found.copied.push_back(std::move(route));
    std::vector<Route>& members = found.archives[route.destination];
    route.destination = join_path("/", places.name_of(route.source));
    members.push_back(std::move(route));
  }
};

}  // namespace

ResultRoutes result_routes(const DeliveryRule& rule, const Plan& plan, const Places& places,
                           const Excludes& excludes, Delivery& delivery) {
  RouteFinder finder{rule, places, excludes, delivery};
  if (rule.everything) {
    finder.found.copied.push_back({places.scratch, places.origin});
    add_once(delivery.places, places.origin);
  }
  if (rule.checkpoints) {
    for (const auto& spec : checkpoint_specs(plan)) finder.add_checkpoints(spec);
  }
  for (int tag = 0; const auto& spec : rule.specs) finder.add_results(spec, tag += kSpecStep);
  for (const auto& spec : rule.put) finder.add_put(spec);
  return std::move(finder.found);
}

}  // namespace stagehand
