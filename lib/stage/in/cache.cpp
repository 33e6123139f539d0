#include "stage/in/cache.hpp"

#include "stage/in/inputs.hpp"
#include "stage/in/unpack_inputs.hpp"
#include "stage/links.hpp"
#include "stage/records.hpp"
#include "stage/room.hpp"
#include "sync/recorder.hpp"
#include "sync/scan.hpp"
#include "sys/fields.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

class CachedInput {
 public:
  CachedInput(const Job& job, bool unpacks, const std::vector<Route>& routes, const Places& places)
      : job_(job), routes_(routes), places_(places), unpacks_(unpacks) {}

  Result<Staged> stage(const std::string& key, const std::string& label) {
    const LockedCacheEntry entry = TRY(LockedCacheEntry::open(job_.workspace, key, label));
    entry_ = entry.path();
    Inputs inputs =
        TRY(list_inputs(routes_, job_.context(), places_, job_.threads(routes_), Access::fresh));
    const Cached cached = TRY(refresh_entry(
        entry, {.use = unpacks_ ? CacheSource::Use::unpacked : CacheSource::Use::linked,
                .label = label,
                .listing = std::move(inputs.listing),
                .top = places_.scratch,
                .fetch = std::bind_front(&CachedInput::fetch, this)}));
    TRY(show(cached.version.tree()));
    return cached.staged;
  }

 private:
  Result<> fetch(const Listing& missing, const std::string& tree) const {
    TRY(need_room(job_, tree, room_for(missing), "the cached input takes"));
    if (unpacks_) return unpack_inputs(job_, missing, tree, {.denied = 0222}).map([](Totals) {});
    std::vector<Route> routes = routes_;
    for (auto& route : routes)
      route.destination = join_path(tree, places_.name_of(route.destination));
    const Relinker relinker(routes);
    CopyOptions options = cache_copy_options(job_.threads(routes_));
    options.denied = 0222;
    options.relink = std::bind_front(&Relinker::inward, &relinker);
    return transfer(job_, Direction::in, missing, options).problems.result();
  }

  Result<> show(const std::string& tree) const {
    Index index(index_path(job_.workspace));
    Recorder recorder(index, places_.scratch, places_.origin);
    for (const auto& route : routes_) {
      const std::string_view name = places_.name_of(route.destination);
      TRY(show_name(tree, std::string(unpacks_ ? parent_path(name) : name), index, recorder));
    }
    return recorder.flush();
  }

  // Where scratch has a directory of that name already, the links go inside it.
  Result<> show_name(const std::string& tree, const std::string& name, Index& index,
                     Recorder& recorder) const {
    const std::string target = join_path(tree, name);
    const std::string path = join_path(places_.scratch, name);
    if (!info_of(target, Links::keep)) return {};  // excluded
    const auto there = info_of(path, Links::keep);
    if (there && there->is_directory() && is_directory(target)) {
      for (const auto& inner : TRY(TRY(Dir::open(target)).names()))
        TRY(show_name(tree, join_path(name, inner), index, recorder));
      return {};
    }
    if (real_path(path).value_or("") == target) return {};  // overlapping patterns
    const Dir parent = TRY(Dir::make(std::string(parent_path(path))));
    const std::string base(base_name(path));
    if (there && index.load() && input_entry(index, name, *there) && there->is_link() &&
        path_below(entry_, parent.read_link(base).value_or(""))) {
      TRY(parent.remove_file(base));  // to an earlier version
    }
    if (parent.contains(base))
      return fail("two inputs would both be {}; give one of them another place with SRC:DEST",
                  path);
    TRY(parent.make_link(base, target));
    return recorder.add_link(name);
  }

  const Job& job_;

  const std::vector<Route>& routes_;
  const Places& places_;
  bool unpacks_;

  std::string entry_;
};

}  // namespace

Result<Staged> stage_cached(const Job& job, const Spec& spec, const std::vector<Route>& routes,
                            const Places& places) {
  if (routes.empty()) return Staged{};
  const Wanted wanted = TRY(fill_spec(spec, Direction::in, places));
  Fields key;
  if (spec.has_flag("unpack")) key.add("unpack", "");
  key.add("source", normal_path(join_path(places.origin, wanted.pattern)))
      .add_all("exclude", job.context().plan.excludes);
  key.add("place", wanted.source.is_literal() && !routes[0].known
                       ? std::string(places.name_of(routes[0].destination))
                       : wanted.destination.value_or(
                             leaves_directory(wanted.pattern) ? "" : wanted.pattern));
  return CachedInput(job, spec.has_flag("unpack"), routes, places)
      .stage(digest(key.encode()), shown_path(key.get("source")));
}

}  // namespace stagehand
