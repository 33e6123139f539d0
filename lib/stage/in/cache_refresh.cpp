#include "stage/in/cache_refresh.hpp"

#include <mutex>

#include "copy/pool.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

std::string name_in(const CacheSource& source, const std::string& destination) {
  return std::string(path_below(source.top, destination).value_or(""));
}

TreeSurvey survey_source(const CacheSource& source, const std::function<bool(const Fact&)>& visit) {
  TreeSurvey survey{source.listing.totals()};
  for (const auto& folder : source.listing.folders) {
    if (folder.info) {
      const std::string name = name_in(source, folder.destination);
      ++survey.directories;
      survey.known &=
          visit(source.use == CacheSource::Use::mounted ? fact::cached_directory(name, *folder.info)
                                                        : fact::staged_directory(name));
    }
    for (const auto& entry : folder.entries)
      survey.known &=
          visit(fact::cached(name_in(source, folder.destination_of(entry)), entry.info));
  }
  return survey;
}

// What is the same at both ends gets a second name in the new tree, and leaves the listing.
Totals reuse(CacheSource& source, const std::string& old_tree, const FactSet& known,
             const std::string& tree, const std::function<bool(const Fact&)>& enter) {
  Totals reused;
  std::mutex mutex;
  const auto reuse_folder = [&](Folder& folder) -> Result<> {
    const std::string holder = name_in(source, folder.destination);
    const Dir from = TRY(Dir::open(join_path(old_tree, holder)));
    const Dir to = TRY(Dir::make(join_path(tree, holder)));
    std::erase_if(folder.entries, [&](const Entry& entry) {
      const std::string& own = folder.name_for(entry);
      const std::string name = join_path(holder, own);
      const auto info = from.info(own);
      if (!info || !info->is_regular() || !known.knows(fact::cached(name, entry.info)) ||
          !is_untouched(known, name, *info) || !from.link(own, to, own))
        return false;
      const std::lock_guard lock(mutex);
      reused.add(entry.info);
      return enter(fact::cached(name, entry.info));
    });
    return {};
  };
  Pool pool(4);
  for (auto& folder : source.listing.folders)
    pool.submit([&] { best_effort(reuse_folder(folder)); });
  pool.finish();
  return reused;
}

uint64_t number_of(std::string_view bytes) { return std::stoull(digest(bytes), nullptr, 16); }

uint64_t number_of(const Fact& fact) {
  return number_of({reinterpret_cast<const char*>(fact.data()), fact.size()});
}

}  // namespace

Result<Cached> refresh_entry(const LockedCacheEntry& entry, CacheSource source) {
  const std::optional<CacheVersion> current = entry.current();
  const auto last = current ? Dir::open(current->path) : fail("none");
  std::optional<FactSet> known;
  if (last && !known.emplace(*last, kManifestName).load()) known.reset();

  const uint64_t first_id =
      source.summary.is_mounted() ? number_of(encode_record(source.summary)) : 0;
  uint64_t id = first_id;
  const TreeSurvey survey = survey_source(source, [&](const Fact& fact) {
    id += number_of(fact);
    return known && known->knows(fact);
  });
  source.summary.source = survey.line();
  const bool is_fresh =
      current && known && survey.known && current->summary().has_source_of(source.summary);
  const auto held = is_fresh ? current->if_intact(*known) : std::nullopt;
  Cached cached{current.value_or(CacheVersion{}),
                {held.value_or(Totals{}), held.value_or(Totals{})}};

  const auto fill = [&](const std::string& tree, FactSet& manifest) -> Result<CacheSummary> {
    id = first_id;
    const auto enter = [&](const Fact& fact) {
      id += number_of(fact);
      manifest.add(fact);
      return true;
    };
    if (current && known && source.use != CacheSource::Use::unpacked)
      cached.staged.cached = reuse(source, current->tree(), *known, tree, enter);
    known.reset();
    for (auto& folder : source.listing.folders)
      folder.destination = join_path(tree, name_in(source, folder.destination));
    source.top = tree;
    TRY(source.fetch(source.listing, tree));
    TreeSurvey fetched = survey_source(source, enter);
    fetched.totals += cached.staged.cached;
    source.summary.source = fetched.line();
    source.listing = {};
    return source.summary;
  };
  if (!held) std::tie(cached.version, cached.staged.all) = TRY(entry.add(fill));
  best_effort(cached.version.set_id(std::to_string(id)));
  best_effort(entry.set_label(source.label));
  TRY(entry.pin(cached.version));
  return cached;
}

CopyOptions cache_copy_options(int threads) {
  return {.safety = Safety::direct,
          .threads = threads,
          .stop_at_failure = true,
          .update_directories = true,
          .frugal = true,
          .one_version = true};
}

}  // namespace stagehand
