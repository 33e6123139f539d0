#include "stage/in/locked_cache_entry.hpp"

#include <mutex>
#include <thread>

#include "store/cache_entry.hpp"
#include "sys/messages.hpp"
#include "sys/path.hpp"
#include "sys/remove_tree.hpp"
#include "sys/replace_file.hpp"

namespace stagehand {

namespace {

constexpr const char* kCurrent = "current";
constexpr const char* kSummary = "summary";
constexpr const char* kId = "id";

TreeSurvey survey_tree(const std::string& tree,
                       const std::function<bool(std::string_view, const FileInfo&)>& visit) {
  TreeSurvey survey;
  std::mutex mutex;
  const auto look = [&](const Found& found) {
    const bool known = visit(path_below(tree, found.source).value_or(""), found.info);
    const std::lock_guard lock(mutex);
    survey.known &= known;
    if (found.info.is_directory()) ++survey.directories;
    if (!found.info.is_directory()) survey.totals.add(found.info);
    return found.info.is_directory() ? Choice::look_inside : Choice::leave;
  };
  survey.known &= list_routes({{tree, "/"}}, look, 4).problems.count == 0;
  return survey;
}

Result<Fd> await_entry(const Dir& entry, const std::string& label) {
  for (const auto deadline = Clock::now() + 5s; !label.empty(); std::this_thread::sleep_for(5ms)) {
    auto lock = lock_cache_entry(entry, Waiting::give_up);
    if (lock || lock.error().code != EWOULDBLOCK) return lock;
    if (Clock::now() < deadline) continue;
    say(text("waiting for another of your jobs, which is copying {} to this node", label));
    break;
  }
  return lock_cache_entry(entry, Waiting::wait);
}

std::string pin_prefix(const Workspace& workspace) {
  return text("{}{}{}", kPinPrefix, workspace.run_name(), kPinSeparator);
}

}  // namespace

Totals CacheSummary::source_totals() const {
  Strings numbers = split(source, ".");
  numbers.resize(2);
  return {static_cast<uint64_t>(to_integer(numbers[0]).value_or(0)),
          static_cast<uint64_t>(to_integer(numbers[1]).value_or(0))};
}

CacheVersion CacheVersion::of_tree(std::string_view tree) {
  return {std::string(base_name(path_above(tree, 2))), path_above(tree, 1)};
}

std::string CacheVersion::tree() const { return join_path(path, kTreeName); }

std::string CacheVersion::id() const { return read_file(join_path(path, kId)).value_or(""); }

CacheSummary CacheVersion::summary() const {
  return decode_record<CacheSummary>(read_file(join_path(path, kSummary)).value_or(""), kSummary)
      .value_or(CacheSummary{});
}

Result<> CacheVersion::set_id(const std::string& id) const {
  return this->id() == id ? Result<>{}
                          : replace_file(TRY(Dir::open(path)), kId, id, 0600, Durability::cached);
}

std::optional<Totals> CacheVersion::if_intact(const FactSet& known) const {
  const TreeSurvey survey = survey_tree(tree(), std::bind_front(is_untouched, std::cref(known)));
  return survey.known && survey.line() == summary().tree ? std::optional(survey.totals)
                                                         : std::nullopt;
}

bool is_untouched(const FactSet& manifest, std::string_view name, const FileInfo& copy) {
  return manifest.knows(fact::mounted(name, copy)) || manifest.knows(fact::staged(name, copy));
}

std::vector<CacheVersion> versions_in_use(const Workspace& workspace) {
  std::vector<CacheVersion> versions;
  const std::string own = own_cache(workspace.store());
  const std::string prefix = pin_prefix(workspace);
  for (const auto& key : names_in(own).value_or(Strings{})) {
    for (const auto& name : names_in(join_path(own, key)).value_or(Strings{})) {
      if (name.starts_with(prefix))
        versions.push_back({key, text("{}/{}/{}", own, key, name.substr(prefix.size()))});
    }
  }
  return versions;
}

// Root may evict the entry while we wait for it.
Result<LockedCacheEntry> LockedCacheEntry::open(const Workspace& workspace, const std::string& key,
                                                const std::string& label) {
  const Dir own = TRY(Dir::open(own_cache(workspace.store())));
  for (;;) {
    Dir entry = TRY(Dir::make(own.path_of(key), 0700));
    Fd lock = TRY(await_entry(entry, label));
    if (own.info(key).value_or(FileInfo{}).same_file(TRY(info_of(entry.fd(), key))))
      return LockedCacheEntry(workspace, std::move(entry), std::move(lock));
  }
}

std::optional<CacheVersion> LockedCacheEntry::current() const {
  const auto name = entry_.read_link(kCurrent);
  if (!name || !entry_.child(*name)) return std::nullopt;
  return CacheVersion{std::string(base_name(path())), entry_.path_of(*name)};
}

Result<std::pair<CacheVersion, Totals>> LockedCacheEntry::add(const Fill& fill) const {
  const std::string name = "v" + random_token();
  drop_unused_versions();
  const auto built = build(name, fill);
  drop_unused_versions();
  return std::pair(CacheVersion{std::string(base_name(path())), entry_.path_of(name)},
                   TRY(Result<Totals>(built)));
}

Result<Totals> LockedCacheEntry::build(const std::string& name, const Fill& fill) const {
  const Dir version = TRY(Dir::make(entry_.path_of(name), 0700));
  const std::string tree = TRY(Dir::make(version.path_of(kTreeName), 0700)).path();
  FactSet manifest(version, kManifestName);
  CacheSummary summary = TRY(fill(tree, manifest));
  // A job that changes a linked input changes its ctime, which it cannot put back. So does the
  // removal of a version that shares the file, which therefore comes first.
  TRY(set_link(kCurrent, name));
  drop_unused_versions();
  const TreeSurvey survey = survey_tree(tree, [&](std::string_view file, const FileInfo& info) {
    manifest.add(summary.is_mounted() ? fact::mounted(file, info) : fact::staged(file, info));
    return true;
  });
  TRY(manifest.flush());
  summary.tree = survey.line();
  TRY(replace_file(version, kSummary, encode_record(summary), 0600, Durability::cached));
  TRY(replace_file(entry_, kCacheSizeName, std::to_string(survey.totals.bytes), 0600,
                   Durability::cached));
  return survey.totals;
}

// A run that fetches again keeps its first version too, since its programs may have that open.
Result<> LockedCacheEntry::pin(const CacheVersion& version) const {
  utimensat(entry_.fd(), kCacheSizeName, nullptr, 0);
  const std::string name(base_name(version.path));
  return set_link(pin_prefix(*workspace_) + name, name);
}

Result<> LockedCacheEntry::set_label(const std::string& source) const {
  return entry_.contains(kLabelName)
             ? Result<>{}
             : replace_file(entry_, kLabelName, source, 0600, Durability::cached);
}

Result<> LockedCacheEntry::set_link(const std::string& name, const std::string& target) const {
  best_effort(entry_.remove_file(name));
  return entry_.make_link(name, target);
}

void LockedCacheEntry::drop_unused_versions() const {
  Strings kept = pinned_versions(workspace_->store(), entry_);
  kept.push_back(entry_.read_link(kCurrent).value_or(""));
  for (const auto& name : entry_.directory_names().value_or(Strings{})) {
    if (name.starts_with('v') && !has(kept, name)) best_effort(remove_tree(entry_, name));
  }
}

}  // namespace stagehand
