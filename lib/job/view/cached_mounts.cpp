#include "job/view/cached_mounts.hpp"

#include <algorithm>

#include "job/view/faithfulness.hpp"
#include "job/view/overlays.hpp"
#include "stage/environment_use.hpp"
#include "stage/in/cached_path.hpp"
#include "store/mount_point.hpp"
#include "sys/messages.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

Result<Cached> find_or_fetch(const Job& job, const CachedPath& wanted, const std::string& sent) {
  // The first node has judged only what it has at that path.
  if (job.context().is_peer()) {
    const Fd point = TRY(open_mount_point(wanted.path, real_paths(job.config.stage.all_shared())));
    if (TRY(info_of(point.get(), wanted.path)).is_regular() != wanted.is_file)
      return fail("it is another kind of file on {}", job.context().node);
  }
  if (!sent.empty() && is_remote(wanted.path)) return Cached{CacheVersion::of_tree(sent), {}};
  const bool is_environment = wanted.kind == CachedPath::Kind::environment;
  return cache_path(job, wanted,
                    is_environment ? unused_parts(job.context(), wanted.path) : Strings{});
}

Result<> stage_path(const Job& job, CachedPath wanted, const std::string& sent,
                    const Result<>& overlays) {
  const auto start = Clock::now();
  const Cached copy = TRY(find_or_fetch(job, wanted, sent));
  const CacheSummary summary = copy.version.summary();
  std::vector<CachedPath>& staged = job.workspace.context.layout.cached;
  TRY(prepare_overlay(job.workspace, staged.size(), copy.version.tree()));
  const bool is_writable = summary.is_writable.value_or(true);
  const auto overlay = is_writable ? overlays : Result<>{};
  wanted.is_read_only = !is_writable || !overlay;
  wanted.is_partial = !summary.unused.empty();
  staged.push_back(wanted);
  if (job.context().is_peer() && overlay) return {};
  std::string line = text("staged the {} {} in place in {:.1f} s", to_field(wanted.kind),
                          wanted.path, seconds_since(start));
  if (sent.empty())
    line += text(": {}, of which {} came from the node's cache", describe(copy.staged.all),
                 copy.staged.cached.files);
  if (wanted.is_partial)
    line += "; the parts that your jobs have not used are read-only, and not copied";
  if (!overlay)
    line += text("; it is read-only, since {} cannot make an overlay ({})", job.context().node,
                 overlay.error().message);
  say(line);
  return {};
}

Strings without_slashes(Strings names) {
  for (auto& name : names) name = tidy_path(name);
  return names;
}

}  // namespace

Result<> stage_cached_paths(const Job& job, const std::map<std::string, std::string>& sent) {
  Layout& layout = job.workspace.context.layout;
  const auto overlays =
      layout.cached.empty() ? Result<>{} : check_overlays(job.workspace.directory().path());
  for (const auto& wanted : std::exchange(layout.cached, {})) {
    const auto holds_it = [&](const CachedPath& outer) {
      return outer.kind == CachedPath::Kind::data && path_below(outer.path, wanted.path);
    };
    if (std::ranges::any_of(layout.cached, holds_it)) continue;
    const auto copy = sent.find(wanted.path);
    if (const auto staged =
            stage_path(job, wanted, copy == sent.end() ? "" : copy->second, overlays);
        !staged)
      say(unstaged_line(wanted, staged.error()));
  }
  if (layout.has_view()) best_effort(job.workspace.directory().make_link(kViewName, "yes"));
  return job.workspace.save();
}

Result<std::vector<Mount>> cached_mounts(const Workspace& workspace) {
  std::vector<Mount> mounts;
  for (const CachedPath& cached : workspace.context.layout.cached) {
    const CacheVersion version = TRY(version_under(workspace, mounts.size()));
    const CacheSummary summary = version.summary();
    // Without it, the mount points would pass for empty directories.
    if (summary.source.empty()) return fail("the node's copy of {} is damaged", cached.path);
    Mount mount{cached.path,
                cached.is_read_only ? join_path(version.tree(), cached.name_in_copy()) : "",
                without_slashes(summary.passthroughs), without_slashes(summary.unused),
                cached.is_read_only};
    // A copy of format 2 has no list.
    for (const auto& name : summary.is_mounted() ? Strings{} : kCondaStores) {
      if (info_of(join_path(version.tree(), name), Links::keep).value_or(FileInfo{}).is_directory())
        mount.passthroughs.push_back(name);
    }
    for (const auto& log : workspace.context.slurm_files) {
      const std::string name(path_below(cached.path, log).value_or(""));
      if (!name.empty()) add_once(mount.passthroughs, name);
    }
    mounts.push_back(std::move(mount));
  }
  return mounts;
}

}  // namespace stagehand
