#include "stage/selection.hpp"

#include <algorithm>

#include "plan/placeholders.hpp"
#include "stage/source.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

// "$STAGE_DIR/x" is another way to write "x".
Result<std::string> inside_scratch(const std::string& pattern, const Places& places) {
  const std::string prefix = escape_pattern(places.stage_dir);
  std::string relative = pattern;
  if (const auto below = path_below(prefix, pattern)) relative = below->empty() ? "." : *below;
  TRY(check_inside_scratch(relative));
  return relative;
}

}  // namespace

Places places_of(const Workspace& workspace, const Environment& environment) {
  const Context& context = workspace.context;
  return {context.origin, workspace.scratch(), workspace.known_as(), environment};
}

Result<Wanted> fill_spec(const Spec& spec, Direction direction, const Places& places) {
  std::string source = TRY(fill_placeholders(spec.source, places.environment));
  std::string destination = TRY(fill_placeholders(spec.destination, places.environment));
  if (source.empty()) return fail("{} is empty in this job", excerpt(spec.source));
  std::string& inner = direction == Direction::in ? destination : source;
  inner = TRY(inside_scratch(inner, places));
  std::string& outer = direction == Direction::in ? source : destination;
  outer = address_of(outer);

  Wanted wanted{TRY(Glob::compile(source)), unescape_pattern(source), std::nullopt};
  if (!spec.destination.empty()) {
    const std::string plain = unescape_pattern(destination);
    wanted.destination = direction == Direction::in ? normal_path(plain) : tidy_path(plain);
    wanted.into_directory = has({"", ".", ".."}, base_name(plain)) || !wanted.source.is_literal() ||
                            wanted.destination == places.origin ||
                            source_at(*wanted.destination).is_top(*wanted.destination);
  }
  if (spec.has_flag("pack")) wanted.into_directory = false;
  if (spec.has_flag("unpack")) {
    wanted.destination = wanted.destination.value_or("");
    wanted.into_directory = true;
  }
  return wanted;
}

Result<Spec> settled_spec(const Spec& spec, const Places& places) {
  Spec filled{TRY(inside_scratch(TRY(fill_placeholders(spec.source, places.environment)), places)),
              TRY(fill_placeholders(spec.destination, places.environment)), spec.flags};
  TRY(parse_specs(filled.typed(), Direction::out));
  return filled;
}

std::string destination_for(const Wanted& wanted, const std::string& match,
                            const std::string& base) {
  const std::string normal = normal_path(match);
  // "." has no name of its own: its contents are meant.
  const std::string name(normal.empty() ? "" : base_name(normal_path(join_path(base, match))));
  if (!wanted.destination) return leaves_directory(normal) ? name : normal;
  return wanted.into_directory ? join_path(*wanted.destination, name) : *wanted.destination;
}

Result<std::vector<Route>> routes_for(const Spec& spec, Direction direction, const Places& places,
                                      int tag) {
  const bool in = direction == Direction::in;
  const std::string& from = in ? places.origin : places.scratch;
  const std::string& to = in ? places.scratch : places.origin;
  const Wanted wanted = TRY(fill_spec(spec, direction, places));
  std::vector<Route> routes;
  for (const auto& [match, address, below, known] :
       TRY(source_at(wanted.pattern)
               .list(wanted.source, wanted.pattern, from, {places.environment}))) {
    if (!in && leaves_directory(match)) continue;
    Route route{in ? address : join_path(from, normal_path(match)),
                join_path(join_path(to, destination_for(wanted, match, from)), below),
                in ? Links::follow : Links::keep, tag, known};
    // As with cp, a file goes into a directory that is already there.
    if (!in && wanted.destination && !wanted.into_directory && !spec.has_flag("pack") &&
        is_directory(route.destination) && !is_directory(route.source)) {
      route.destination = join_path(route.destination, base_name(match));
    }
    routes.push_back(std::move(route));
  }
  return routes;
}

Result<Excludes> Excludes::compile(const Strings& patterns, const Environment& environment) {
  Excludes excludes;
  for (const auto& pattern : patterns) {
    Glob glob = TRY(Glob::compile(TRY(fill_placeholders(pattern, environment)), Dots::plain));
    (pattern.starts_with("./") ? excludes.anchored_ : excludes.anywhere_)
        .push_back(std::move(glob));
  }
  return excludes;
}

bool Excludes::match(std::string_view path) const {
  if (path.empty()) return false;
  return std::ranges::any_of(anywhere_, [&](const Glob& g) { return g.matches_anywhere(path); }) ||
         std::ranges::any_of(anchored_, [&](const Glob& g) { return g.matches(path); });
}

bool Excludes::cover(std::string_view path) const {
  for (; !path.empty() && path != "/"; path = parent_path(path)) {
    if (match(path)) return true;
  }
  return false;
}

}  // namespace stagehand
