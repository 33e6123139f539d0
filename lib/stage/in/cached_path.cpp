#include "stage/in/cached_path.hpp"

#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <set>

#include "stage/in/freshness.hpp"
#include "stage/room.hpp"
#include "store/view.hpp"
#include "sys/file_system.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

constexpr const char* kTreeTop = "/copy";

class PathLister {
 public:
  PathLister(const CachedPath& wanted, const Strings& unused, uint64_t most_bytes)
      : wanted_(wanted), unused_(unused.begin(), unused.end()), most_bytes_(most_bytes) {}

  Result<CacheSource> run(int threads, Access how) {
    const std::string& path = wanted_.path;
    if (!is_copyable(path, TRY(fresh_info_of(path)))) return cannot("read", path, EACCES);
    Listing listing = list_routes({{path, join_path(kTreeTop, wanted_.name_in_copy())}},
                                  std::bind_front(&PathLister::choose, this), threads, how);
    if (bytes_ > most_bytes_)
      return Failure(
          Error{text("it is larger than the node's disk, which has {}", format_size(most_bytes_)),
                ENOSPC});
    TRY(listing.problems.result());
    if (summary_.passthroughs.size() > kMostPassthroughs / 2)
      return fail("it has more than {} files that cannot be copied, such as {}",
                  kMostPassthroughs / 2, join_path(path, summary_.passthroughs[0]));
    std::ranges::sort(summary_.passthroughs);
    std::ranges::sort(summary_.unused);
    summary_.is_writable = wanted_.is_file ? access(path.c_str(), W_OK) == 0
                                           : std::cmp_less(closed_.size(), directories_.load());
    // The copy is the user's own, and must refuse a new file where the real directory does.
    for (auto& folder : listing.folders) {
      if (summary_.is_writable == true && folder.info && closed_.contains(folder.source))
        folder.info->mode &= ~S_IWUSR;
    }
    return CacheSource{CacheSource::Use::mounted, path, std::move(listing), kTreeTop, summary_};
  }

 private:
  // The copy has the file's mode and the user for its owner. The server is asked only about a file
  // whose mode does not let everyone read it.
  [[nodiscard]] bool is_copyable(const std::string& path, const FileInfo& info) const {
    if (!info.is_directory() && !info.is_regular()) return info.is_link();
    const mode_t needed = info.is_directory() ? R_OK | X_OK : R_OK;
    const auto allows = [&](unsigned shift) { return (info.mode >> shift & needed) == needed; };
    return allows(6) && (info.owner == user_ || (allows(3) && allows(0)) ||
                         access(path.c_str(), static_cast<int>(needed)) == 0);
  }

  Choice choose(const Found& found) {
    const FileInfo& info = found.info;
    if (bytes_ > most_bytes_) return Choice::leave;
    const std::string_view name = path_below(wanted_.path, found.source).value_or("");

    const bool is_apart = wanted_.kind == CachedPath::Kind::environment && info.is_directory() &&
                          has(kCondaStores, name);
    const bool is_unused = !name.empty() && !info.is_link() && unused_.contains(name);
    if (is_apart || is_unused || !is_copyable(found.source, info)) {
      const std::lock_guard lock(mutex_);
      (is_unused && !is_apart ? summary_.unused : summary_.passthroughs)
          .push_back(std::string(name) + (info.is_directory() ? "/" : ""));
      return Choice::leave;
    }
    if (info.is_regular() && !info.sparse && !info.has_other_names) bytes_ += info.size;
    if (!info.is_directory()) return Choice::take;
    ++directories_;
    if (access(found.source.c_str(), W_OK) != 0) {
      const std::lock_guard lock(mutex_);
      closed_.insert(found.source);
    }
    return Choice::take;
  }

  const CachedPath& wanted_;
  std::set<std::string, std::less<>> unused_;
  uint64_t most_bytes_;
  uid_t user_ = geteuid();
  std::atomic<uint64_t> bytes_ = 0;
  std::atomic<uint64_t> directories_ = 0;
  std::mutex mutex_;  // for the next two
  CacheSummary summary_;
  std::set<std::string> closed_;  // directories that the user cannot write in
};

// Should the real file be gone when a task starts, its mount point must not read as an empty file.
Result<> make_mount_points(const std::string& tree, const Strings& names) {
  for (const auto& name : names) {
    const std::string path = tidy_path(join_path(tree, name));
    const Dir holder = TRY(Dir::make(std::string(parent_path(path))));
    const std::string own(base_name(path));
    if (name.ends_with('/')) TRY(holder.make_child(own, 0500));
    if (!name.ends_with('/')) TRY(holder.open_file(own, O_WRONLY | O_CREAT | O_EXCL, 0));
  }
  return {};
}

}  // namespace

std::string cache_key(CachedPath::Kind kind, const std::string& path) {
  return digest(Fields().add(kind == CachedPath::Kind::data ? "data" : "overlaid", path).encode());
}

Result<CacheSource> list_cached_path(const CachedPath& wanted, const Strings& unused, int threads,
                                     uint64_t most_bytes, Access access) {
  return PathLister(wanted, unused, most_bytes).run(threads, access);
}

Result<Cached> cache_path(const Job& job, const CachedPath& wanted, const Strings& unused) {
  const std::string key = cache_key(wanted.kind, wanted.path);
  const Freshness freshness = TRY(Freshness::on_arrival(job, key, wanted.path, unused));
  const LockedCacheEntry entry = TRY(LockedCacheEntry::open(job.workspace, key, wanted.path));
  if (const auto version = freshness.proven_version(entry)) {
    TRY(entry.pin(*version));
    const Totals totals = version->summary().source_totals();
    return Cached{*version, {totals, totals}};
  }

  const std::string check = TRY(Freshness::begin_check(entry));
  const uint64_t capacity = TRY(Dir::open(entry.path()).and_then(file_system_of)).capacity;
  const bool keeps_seal = !freshness.is_sealed() || access(wanted.path.c_str(), W_OK) == 0;
  const int threads = job.threads({{wanted.path, entry.path()}});
  CacheSource source = TRY(list_cached_path(wanted, unused, threads, capacity,
                                            entry.current() ? Access::fresh : Access::fresh_names));

  // A job that could not touch the top of a sealed tree must not change it.
  if (!keeps_seal) source.summary.is_writable = false;
  Strings directories;
  for (const auto& folder : source.listing.folders) {
    if (folder.info)
      directories.emplace_back(path_below(kTreeTop, folder.destination).value_or(""));
  }
  source.fetch = [&, summary = source.summary](Listing& missing,
                                               const std::string& tree) -> Result<> {
    // A copy that only saves time must not fill the disk on which jobs write their results.
    const uint64_t needed = room_for(missing);
    TRY(need_room(job, job.workspace.store(), needed + std::min(needed, capacity / 20),
                  "the copy takes", ""));
    TRY(make_mount_points(tree, summary.passthroughs));
    TRY(make_mount_points(tree, summary.unused));
    const auto copy = [&](Meter& meter) {
      return copy_listing(missing, cache_copy_options(threads), meter);
    };
    return metered(job, Direction::in, missing.totals(), wanted.path, copy).problems.result();
  };
  Cached cached = TRY(refresh_entry(entry, std::move(source)));
  best_effort(freshness.end_check(entry, check, cached.version, directories));
  // The tree's own totals count its mount points.
  const Totals totals = cached.version.summary().source_totals();
  cached.staged = {totals,
                   cached.staged.cached.files > totals.files ? totals : cached.staged.cached};
  return cached;
}

}  // namespace stagehand
