#include "stage/results/link_fate.hpp"

#include <atomic>

#include "store/cache_entry.hpp"
#include "sync/scan.hpp"

namespace stagehand {

LinkFate::LinkFate(const Workspace& workspace, const DeliveryRule& rule, const Places& places,
                   const Index& index, std::function<bool(std::string_view)> is_left_out)
    : rule_(rule),
      places_(places),
      index_(index),
      is_left_out_(std::move(is_left_out)),
      cache_(own_cache(workspace.store())) {}

// A held scratch is no longer where its absolute links say.
std::string LinkFate::moved(const std::string& path) const {
  const auto name = path_below(places_.stage_dir, path);
  return name ? join_path(places_.scratch, *name) : path;
}

// As realpath, but it fails as soon as the way leaves scratch and the cache.
Result<std::string> LinkFate::resolve(const std::string& path) const {
  Strings ahead;
  std::string here;
  const auto jump = [&](const std::string& target) -> Result<> {
    std::string rest = moved(tidy_path(target));
    if (rest.starts_with('/')) {
      here = is_in_cache(rest) ? cache_ : places_.scratch;
      if (!path_below(here, rest)) return fail("it leads outside");
      rest = rest.substr(here.size());
    }
    const Strings parts = split(rest, "/");
    ahead.insert(ahead.end(), parts.rbegin(), parts.rend());
    return {};
  };
  TRY(jump(path));
  for (int hops = 0; !ahead.empty();) {
    const std::string next = normal_path(join_path(here, ahead.back()));
    ahead.pop_back();
    if (!path_below(places_.scratch, next) && !is_in_cache(next)) return fail("it leads outside");
    if (!TRY(info_of(next, Links::keep)).is_link()) {
      here = next;
    } else if (++hops > 40) {
      return cannot("follow", path, ELOOP);
    } else {
      TRY(jump(TRY(read_link(next))));
    }
  }
  return here;
}

bool LinkFate::is_carried(std::string_view name, const Relinker& carried) const {
  for (auto above = name; !above.empty(); above = parent_path(above)) {
    if (is_left_out_(above)) return false;
  }
  return carried.copy_of(join_path(places_.scratch, name)).has_value();
}

bool LinkFate::has_work(const std::string& directory) const {
  std::atomic<bool> found_work = false;
  const auto look = [&](const Found& found) {
    if (found.info.is_directory()) return found_work ? Choice::leave : Choice::look_inside;
    if (!input_entry(index_, places_.name_of(found.source), found.info)) found_work = true;
    return Choice::leave;
  };
  const std::vector<Route> routes(1, Route{directory, "/"});
  return list_routes(routes, look, 1, Access::force).problems.count > 0 || found_work;
}

// Whether it returns, or is an input that the origin still has.
bool LinkFate::will_be_there(std::string_view name, const Relinker& carried) const {
  std::string way;
  for (const auto& part : split(name, "/")) {
    way = join_path(way, part);
    const std::string path = join_path(places_.scratch, way);
    const FileInfo info = info_of(path, Links::keep).value_or(FileInfo{});
    if (info.is_directory() && way != name) continue;
    const auto input = input_entry(index_, way, info);
    if (!input) return is_carried(way, carried);
    const std::string home = join_path(places_.origin, way);
    if (!rule_.elsewhere.empty() || carried.copy_of(path).value_or(home) != home) return false;
    const auto there = info_of(home);
    if (!there || info.is_regular())
      return there && input->path.empty() && input->remote.has_size_and_time_of(*there);
    return info.is_link() ||
           (there->is_directory() && (is_carried(way, carried) || !has_work(path)));
  }
  return true;
}

std::optional<std::string> LinkFate::contents_for(const Found& link, const Relinker& carried,
                                                  bool is_packed) const {
  auto real = resolve(link.actual);
  const auto target = read_link(link.actual);
  if (!real || !target) return std::nullopt;
  // A link to a directory on the way to it would never end.
  for (auto above = parent_path(link.source); path_below(places_.scratch, above);
       above = parent_path(above)) {
    if (resolve(std::string(above)) == *real) return std::nullopt;
  }
  // In a tree that is itself a link's contents, no link can count on its place.
  if (link.source != link.actual) return *real;
  const std::string named = moved(normal_path(join_path(parent_path(link.actual), *target)));
  const auto name = path_below(places_.scratch, named);
  if (!name || resolve(named) != *real) return *real;
  const bool stays = is_packed ? !target->starts_with('/') && is_carried(*name, carried)
                               : will_be_there(*name, carried);
  return stays ? std::nullopt : std::optional(std::move(*real));
}

}  // namespace stagehand
