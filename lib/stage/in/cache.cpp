#include "stage/in/cache.hpp"

#include <unistd.h>

#include <mutex>

#include "stage/fact_set.hpp"
#include "stage/in/inputs.hpp"
#include "stage/in/locked_cache_entry.hpp"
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
  // An overlay's files keep their modes, and their links mean what they meant.
  enum class Use : uint8_t { linked, unpacked, overlaid };

  CachedInput(const Job& job, const Context& context, Use use, const std::vector<Route>& routes,
              const Places& places)
      : job_(job),
        context_(context),
        routes_(routes),
        places_(places),
        unpacks_(use == Use::unpacked),
        is_overlaid_(use == Use::overlaid) {}

  Result<CachedTree> stage(const std::string& key, const std::string& label) {
    const LockedCacheEntry cache_entry = TRY(LockedCacheEntry::open(job_.workspace, key));
    entry_ = cache_entry.path();
    source_ =
        TRY(list_inputs(routes_, context_, places_, job_.threads(routes_), Access::fresh)).listing;
    std::optional<CacheVersion> version = cache_entry.current();
    const auto last = version ? Dir::open(version->path) : fail("none");
    std::optional<FactSet> known;
    if (last && !known.emplace(*last, kManifestName).load()) known.reset();

    uint64_t id = 0;
    const TreeSurvey source = survey_source([&](const Fact& fact) {
      id += std::stoull(digest({reinterpret_cast<const char*>(fact.data()), fact.size()}), nullptr,
                        16);
      return known && known->knows(fact);
    });
    const bool is_fresh = version && known && source.known && source.line() == version->source();
    const auto held = is_fresh ? version->if_intact(*known) : std::nullopt;
    Staged staged{held.value_or(Totals{}), held.value_or(Totals{})};
    if (!held) {
      std::tie(version, staged.all) = TRY(
          cache_entry.add([&](const std::string& tree, FactSet& manifest) -> Result<std::string> {
            building_ = tree;
            staged.cached = TRY(fetch(known ? &*last : nullptr, known ? &*known : nullptr));
            return survey_source([&](const Fact& fact) {
                     manifest.add(fact);
                     return true;
                   })
                .line();
          }));
    }
    const CacheVersion chosen = version.value_or(CacheVersion{});
    best_effort(chosen.set_id(std::to_string(id)));
    best_effort(cache_entry.set_label(label));
    TRY(cache_entry.pin(chosen));
    if (!is_overlaid_) TRY(show(chosen.tree()));
    return CachedTree{chosen.tree(), staged};
  }

 private:
  TreeSurvey survey_source(const std::function<bool(const Fact&)>& visit) const {
    TreeSurvey survey{source_.totals()};
    for (const auto& folder : source_.folders) {
      if (folder.info) {
        ++survey.directories;
        survey.known &= visit(fact::staged_directory(places_.name_of(folder.destination)));
      }
      for (const auto& entry : folder.entries) {
        survey.known &=
            visit(fact::cached(places_.name_of(folder.destination_of(entry)), entry.info));
      }
    }
    return survey;
  }

  // What is the same at both ends gets a second name in the new version, and is not fetched.
  Totals reuse(const Dir& last, const FactSet& known, Listing& wanted) const {
    Totals reused;
    for (auto& folder : wanted.folders) {
      std::erase_if(folder.entries, [&](const Entry& entry) {
        const std::string name(places_.name_of(folder.destination_of(entry)));
        const std::string old = join_path(last.path_of(kTreeName), name);
        const auto info = info_of(old, Links::keep);
        const bool same = info && info->is_regular() &&
                          known.knows(fact::cached(name, entry.info)) &&
                          known.knows(fact::staged(name, *info));
        const std::string path = join_path(building_, name);
        if (!same || !Dir::make(std::string(parent_path(path))) ||
            link(old.c_str(), path.c_str()) != 0)
          return false;
        reused.add(entry.info);
        return true;
      });
    }
    return reused;
  }

  Result<Totals> fetch(const Dir* last, const FactSet* known) {
    Listing wanted = source_;
    const Totals reused = last != nullptr && !unpacks_ ? reuse(*last, *known, wanted) : Totals{};
    TRY(need_room(job_, building_, room_for(wanted), "the cached input takes"));
    std::vector<Route> routes = routes_;
    for (auto& route : routes)
      route.destination = join_path(building_, places_.name_of(route.destination));
    for (auto& folder : wanted.folders)
      folder.destination = join_path(building_, places_.name_of(folder.destination));
    if (unpacks_)
      return unpack_inputs(job_, wanted, building_, {.denied = 0222}).map([](Totals) {
        return Totals{};
      });
    const Relinker relinker(routes);
    CopyOptions options{.safety = Safety::direct,
                        .threads = job_.threads(routes_),
                        .stop_at_failure = true,
                        .update_directories = true,
                        .denied = is_overlaid_ ? 0U : 0222U,
                        .frugal = true,
                        .one_version = true};
    options.relink = [&](const Folder& folder, const std::string& target) {
      return is_overlaid_ ? target : relinker.inward(folder, target);
    };
    TRY(transfer(job_, Direction::in, std::move(wanted), options).problems.result());
    return reused;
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
    recorder.add_file(path, TRY(parent.info(base)));
    for (auto above = parent_path(name); !above.empty(); above = parent_path(above)) {
      recorder.add_directory(join_path(places_.scratch, above));
    }
    return {};
  }

  const Job& job_;
  const Context& context_;  // for what is excluded
  const std::vector<Route>& routes_;
  const Places& places_;
  bool unpacks_;
  bool is_overlaid_;
  std::string entry_;
  Listing source_;
  std::string building_;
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
  const auto use = spec.has_flag("unpack") ? CachedInput::Use::unpacked : CachedInput::Use::linked;
  return TRY(CachedInput(job, job.context(), use, routes, places)
                 .stage(digest(key.encode()), shown_path(key.get("source"))))
      .staged;
}

Result<CachedTree> cache_directory(const Job& job, const std::string& path,
                                   const Strings& emptied) {
  Context context;
  for (const auto& name : emptied)
    context.plan.excludes.push_back(text("./{}/*", escape_pattern(name)));
  const Places places{path, "/copy", "/copy", context.environment};
  const std::vector<Route> routes{{path, places.scratch}};
  return CachedInput(job, context, CachedInput::Use::overlaid, routes, places)
      .stage(digest(Fields().add("overlaid", path).encode()), path);
}

}  // namespace stagehand
