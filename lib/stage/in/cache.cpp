#include "stage/in/cache.hpp"

#include <unistd.h>

#include <mutex>

#include "stage/in/inputs.hpp"
#include "stage/in/unpack_inputs.hpp"
#include "stage/links.hpp"
#include "stage/manifest.hpp"
#include "stage/room.hpp"
#include "store/cache_entry.hpp"
#include "sys/fields.hpp"
#include "sys/path.hpp"
#include "sys/remove_tree.hpp"
#include "sys/replace_file.hpp"

namespace stagehand {
namespace {

constexpr const char* kCurrent = "current";
constexpr const char* kTree = "tree";
constexpr const char* kSummary = "summary";

// A tree as it stands, in a few numbers.
struct Survey {
  Totals totals;
  uint64_t directories = 0;
  bool known = true;

  [[nodiscard]] std::string line() const {
    return text("{}.{}.{}", totals.files, totals.bytes, directories);
  }
};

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

  Result<CachedTree> stage(const std::string& key) {
    const Fd lock = TRY(open_entry(key));
    source_ =
        TRY(list_inputs(routes_, context_, places_, job_.threads(routes_), Access::fresh)).listing;
    std::string version = entry_.read_link(kCurrent).value_or("");
    const auto last = entry_.child(version);
    std::optional<Manifest> known;
    if (last && !known.emplace(*last).load()) known.reset();

    std::optional<Totals> reused;
    if (!known || !is_fresh(*last, *known)) {
      version = "v" + random_token();
      const auto built = build(version, known ? &*last : nullptr, known ? &*known : nullptr);
      if (!built) best_effort(remove_tree(entry_, version));
      reused = TRY(Result<Totals>(built));
    }
    TRY(pin(version));
    const std::string tree = join_path(entry_.path_of(version), kTree);
    if (!is_overlaid_) TRY(show(tree));
    return CachedTree{tree, {held_, reused.value_or(held_)}};
  }

 private:
  // Root may evict the entry while we wait for it.
  Result<Fd> open_entry(const std::string& key) {
    const Dir own = TRY(Dir::open(own_cache(job_.workspace.store())));
    for (;;) {
      entry_ = TRY(Dir::make(own.path_of(key), 0700));
      Fd lock = TRY(lock_cache_entry(entry_, Waiting::wait));
      if (own.info(key).value_or(FileInfo{}).same_file(TRY(info_of(entry_.fd(), key)))) return lock;
    }
  }

  template <class Visit>
  Survey survey_source(Visit visit) const {
    Survey survey{source_.totals()};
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

  // A job that changes a file changes its ctime, which it cannot put back.
  template <class Visit>
  static Survey survey_tree(const Dir& version, Visit visit) {
    const std::string tree = version.path_of(kTree);
    Survey survey;
    std::mutex mutex;
    const auto look = [&](const Found& found) {
      const bool known =
          visit(fact::staged(path_below(tree, found.source).value_or(""), found.info));
      const std::lock_guard lock(mutex);
      survey.known &= known;
      if (found.info.is_directory()) ++survey.directories;
      if (!found.info.is_directory()) survey.totals.add(found.info);
      return found.info.is_directory() ? Choice::look_inside : Choice::leave;
    };
    survey.known &= list_routes({{tree, "/"}}, look, 4).problems.count == 0;
    return survey;
  }

  [[nodiscard]] bool is_fresh(const Dir& version, const Manifest& known) {
    const auto knows = [&](const Fact& fact) { return known.knows(fact); };
    const Fields summary =
        Fields::decode(version.read(kSummary).value_or(""), kSummary).value_or(Fields{});
    const Survey source = survey_source(knows);
    if (!source.known || source.line() != summary.get("source")) return false;
    const Survey tree = survey_tree(version, knows);
    held_ = tree.totals;
    return tree.known && tree.line() == summary.get("tree");
  }

  // What is the same at both ends gets a second name in the new version, and is not fetched.
  Totals reuse(const Dir& last, const Manifest& known, Listing& wanted) const {
    Totals reused;
    for (auto& folder : wanted.folders) {
      std::erase_if(folder.entries, [&](const Entry& entry) {
        const std::string name(places_.name_of(folder.destination_of(entry)));
        const std::string old = join_path(last.path_of(kTree), name);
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

  Result<Totals> build(const std::string& name, const Dir* last, const Manifest* known) {
    drop_unused_versions();
    const Dir version = TRY(Dir::make(entry_.path_of(name), 0700));
    building_ = TRY(Dir::make(version.path_of(kTree), 0700)).path();
    const Totals reused = TRY(fetch(last, known));

    Manifest manifest(version);
    const auto enter = [&](const Fact& fact) {
      manifest.add(fact);
      return true;
    };
    const Survey tree = survey_tree(version, enter);
    held_ = tree.totals;
    const Fields summary =
        Fields().add("source", survey_source(enter).line()).add("tree", tree.line());
    TRY(manifest.flush());
    TRY(replace_file(version, kSummary, summary.encode() + "\n", 0600, Durability::cached));
    TRY(replace_file(entry_, kCacheSizeName, std::to_string(tree.totals.bytes), 0600,
                     Durability::cached));
    TRY(set_link(kCurrent, name));
    drop_unused_versions();
    return reused;
  }

  Result<Totals> fetch(const Dir* last, const Manifest* known) {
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

  void drop_unused_versions() const {
    Strings kept = pinned_versions(job_.workspace.store(), entry_);
    kept.push_back(entry_.read_link(kCurrent).value_or(""));
    for (const auto& name : entry_.directory_names().value_or(Strings{})) {
      if (name.starts_with('v') && !has(kept, name)) best_effort(remove_tree(entry_, name));
    }
  }

  Result<> set_link(const std::string& name, const std::string& target) const {
    best_effort(entry_.remove_file(name));
    return entry_.make_link(name, target);
  }

  Result<> pin(const std::string& version) const {
    utimensat(entry_.fd(), kCacheSizeName, nullptr, 0);
    // A run that fetches again keeps its first version too, since its programs may have that open.
    const std::string name =
        text("{}{}{}{}", kPinPrefix, job_.workspace.run_name(), kPinSeparator, version);
    return set_link(name, version);
  }

  Result<> show(const std::string& tree) const {
    Manifest manifest(job_.workspace.directory());
    for (const auto& route : routes_) {
      const std::string_view name = places_.name_of(route.destination);
      TRY(show_name(tree, std::string(unpacks_ ? parent_path(name) : name), manifest));
    }
    return manifest.flush();
  }

  // Where scratch has a directory of that name already, the links go inside it.
  Result<> show_name(const std::string& tree, const std::string& name, Manifest& manifest) const {
    const std::string target = join_path(tree, name);
    const std::string path = join_path(places_.scratch, name);
    if (!info_of(target, Links::keep)) return {};  // excluded
    const auto there = info_of(path, Links::keep);
    if (there && there->is_directory() && is_directory(target)) {
      for (const auto& inner : TRY(TRY(Dir::open(target)).names()))
        TRY(show_name(tree, join_path(name, inner), manifest));
      return {};
    }
    if (real_path(path).value_or("") == target) return {};  // overlapping patterns
    const Dir parent = TRY(Dir::make(std::string(parent_path(path))));
    const std::string base(base_name(path));
    if (there && manifest.load() && manifest.knows(fact::staged(name, *there)) &&
        there->is_link() && path_below(entry_.path(), parent.read_link(base).value_or(""))) {
      TRY(parent.remove_file(base));  // to an earlier version
    }
    if (parent.contains(base))
      return fail("two inputs would both be {}; give one of them another place with SRC:DEST",
                  path);
    TRY(parent.make_link(base, target));
    manifest.add(fact::staged(name, TRY(parent.info(base))));
    for (auto above = parent_path(name); !above.empty(); above = parent_path(above)) {
      manifest.add(fact::staged_directory(above));
    }
    return {};
  }

  const Job& job_;
  const Context& context_;  // for what is excluded
  const std::vector<Route>& routes_;
  const Places& places_;
  bool unpacks_;
  bool is_overlaid_;
  Totals held_;  // in the version that the job gets
  Dir entry_;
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
  return TRY(CachedInput(job, job.context(), use, routes, places).stage(digest(key.encode())))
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
      .stage(digest(Fields().add("overlaid", path).encode()));
}

}  // namespace stagehand
