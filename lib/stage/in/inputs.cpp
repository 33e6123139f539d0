#include "stage/in/inputs.hpp"

#include "stage/checkpoint/resume.hpp"
#include "stage/checkpoint/saved_files.hpp"
#include "stage/source.hpp"

namespace stagehand {

Result<std::vector<Route>> input_routes(const std::vector<Spec>& specs, const Places& places) {
  std::vector<Route> all;
  for (const auto& spec : specs) {
    auto routes = routes_for(spec, Direction::in, places, 0);
    if (!routes) return within("input " + excerpt(spec.source), routes.error());
    if (spec.has_flag("optional")) {
      std::erase_if(*routes, [](const Route& route) {
        const auto info = info_of(route.source);
        return !route.known && !info && info.error().code == ENOENT;  // a link to nothing
      });
    } else if (routes->empty()) {
      const std::string pattern = TRY(fill_spec(spec, Direction::in, places)).pattern;
      return fail("input {} matches nothing{}; correct it, or write {}:{}:optional",
                  excerpt(shown_path(pattern)),
                  pattern.starts_with('/') ? "" : " in " + places.origin, spec.source,
                  spec.destination);
    }
    all.insert(all.end(), routes->begin(), routes->end());
  }
  return all;
}

Result<Inputs> list_inputs(std::vector<Route> routes, const Context& context, const Places& places,
                           int threads, Access access) {
  const Excludes excludes = TRY(Excludes::compile(context.plan.excludes, places.environment));
  Inputs inputs{std::move(routes), {}};
  std::erase_if(inputs.routes, [&](const Route& route) {
    return excludes.cover(places.name_of(route.destination)) ||
           excludes.cover(path_below(places.origin, route.source).value_or(""));
  });
  const auto choose = [&](const Found& found) {
    const bool left_out =
        found.source == places.scratch || base_name(found.source) == resume_list_name(context) ||
        base_name(found.source).starts_with(kSavedPrefix) ||
        has(context.slurm_files, found.source) ||
        (has(context.linked, places.name_of(found.destination)) &&
         found.source == join_path(places.origin, places.name_of(found.destination))) ||
        excludes.match(places.name_of(found.destination)) ||
        excludes.match(path_below(places.origin, found.source).value_or(found.source));
    return left_out ? Choice::leave : Choice::take;
  };
  inputs.listing = list_routes(inputs.routes, choose, threads, access);
  TRY(inputs.listing.problems.result());
  if (const auto unique = drop_repeats(inputs.listing); !unique) {
    return fail("{}; give one of them another place with SRC:DEST", unique.error().message);
  }
  return inputs;
}

}  // namespace stagehand
