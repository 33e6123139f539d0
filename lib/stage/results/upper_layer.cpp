#include "stage/results/upper_layer.hpp"

#include <sys/xattr.h>
#include <unistd.h>

#include "copy/contents.hpp"
#include "stage/environment_use.hpp"
#include "stage/records.hpp"
#include "stage/results/arrivals.hpp"
#include "store/mount_point.hpp"
#include "sync/moves.hpp"
#include "sync/push.hpp"
#include "sync/remove.hpp"
#include "sync/scan.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

// The overlay copies a file up when it is opened for writing, whether or not it is written.
bool is_plain_copy(const Found& upper, const FileInfo& lower) {
  const std::string name(base_name(upper.source));
  const auto above = Dir::open(std::string(parent_path(upper.source)));
  const auto below = Dir::open(std::string(parent_path(upper.destination)));
  return above && below && upper.info.is_regular() && upper.info.mode == lower.mode &&
         upper.info.modified == lower.modified && same_contents(*above, name, *below, name);
}

// The lower layer is the real directory as the job found it. So a file there gets its entry only
// when the upper layer hides it: by a file of its own, a whiteout, or a directory that was made
// anew.
Result<> enter_hidden(Index& index, const std::string& overlay) {
  const std::string upper = join_path(overlay, "upper");
  const std::string lower = TRY(real_path(join_path(overlay, "lower")));
  const auto enter = [&](const std::string& name, const FileInfo& info, const Stamp& local) {
    if (index.has(name)) return;
    index.put({.name = name,
               .local = local,
               .remote = {.size = info.size, .modified = info.modified, .mode = info.mode},
               .flags = IndexEntry::kDisposable | IndexEntry::kInput});
  };
  const auto enter_all = [&](const Found& found) {
    enter(std::string(path_below(lower, found.source).value_or("")), found.info,
          {.mode = found.info.mode});
    return found.info.is_directory() ? Choice::look_inside : Choice::leave;
  };
  const auto look = [&](const Found& found) {
    const auto before = info_of(found.destination, Links::keep);
    if (!before) return Choice::leave;
    const std::string name(path_below(upper, found.source).value_or(""));
    if (found.info.is_directory() &&
        lgetxattr(found.source.c_str(), "user.overlay.opaque", nullptr, 0) <= 0 &&
        before->is_directory()) {
      enter(name, *before, {.mode = before->mode});
      return Choice::look_inside;
    }
    if (!index.has(name) && is_plain_copy(found, *before)) {
      enter(name, *before, Stamp::of(found.info));
    } else {
      list_routes({{found.destination, "/"}}, enter_all, 1);
    }
    return Choice::leave;
  };
  TRY(list_routes({{upper, lower}}, look, 1, Access::force).problems.result());
  return index.load();
}

// Whether the job has changed or removed a file that it found there.
bool has_altered(const Pair& pair) {
  bool altered = false;
  pair.index.for_each("", [&](const IndexEntry& entry) {
    if (altered || !entry.has(IndexEntry::kInput) || entry.local.is_directory() ||
        is_bytecode(entry.name))
      return;
    const auto info = info_of(pair.local_path(entry.name), Links::keep);
    altered = !info || !has_local_stamp(entry, *info);
  });
  return altered;
}

struct LayerContents {
  bool has_files = false;  // other than bytecode
  bool has_unfinished_package = false;
};

Result<LayerContents> contents_of(const std::string& upper, const Index& index) {
  LayerContents contents;
  const auto look = [&](const Found& found) {
    const bool is_directory = found.info.is_directory();
    contents.has_files = contents.has_files || (!is_directory && !is_bytecode(found.source));
    // pip and uv write this file when a package's own are in place.
    if (is_directory && found.source.ends_with(".dist-info") &&
        !index.find(path_below(upper, found.source).value_or("")).has(IndexEntry::kInput) &&
        !info_of(join_path(found.source, "INSTALLER")))
      contents.has_unfinished_package = true;
    return is_directory ? Choice::look_inside : Choice::leave;
  };
  TRY(list_routes({{upper, "/"}}, look, 1, Access::force).problems.result());
  return contents;
}

// The copy of another user's file is the job's own, so the job could write to it.
bool is_protected(const std::string& path) {
  const auto info = info_of(path, Links::keep);
  return info && info->is_regular() && info->owner != geteuid() && access(path.c_str(), W_OK) != 0;
}

// The job keeps the promise that the site has made for a sealed tree.
void touch_seals(const Config& config, const std::string& path) {
  for (const auto& above : levels_to_root(real_paths(config.stage.sealed), path))
    utimensat(AT_FDCWD, above.c_str(), nullptr, 0);
}

// Anywhere but in the pair's remote directory, it only adds files.
Result<> send_layer(const Job& job, const DeliveryRule& rule, Pair& pair,
                    const std::string& destination, Delivery& delivery) {
  Index& index = pair.index;
  const std::string& upper = pair.local;
  const bool is_home = destination == pair.remote;
  RemoteDirectories directories(pair);

  Moves moves = TRY(find_moves(index, upper, rule.job_is_running));
  if (is_home) TRY(apply_moves(pair, std::move(moves), directories, {}));

  std::vector<IndexEntry> protected_files;
  Arrivals arrivals(job.context(), pair, rule);
  const auto choose = [&](const Found& found) {
    const IndexEntry entry = index.find(pair.name_of(found.source));
    const bool is_known = arrivals.has(entry, found.info) &&
                          !arrivals.has_hidden_change(entry, found.source, found.info);
    if (is_known || S_ISCHR(found.info.mode))
      return found.info.is_directory() ? Choice::look_inside : Choice::leave;

    if (is_home && entry.has(IndexEntry::kInput) && pair.rule.keeps_first &&
        is_protected(found.destination))
      protected_files.push_back(entry);
    return Choice::take;
  };
  Listing listing = list_routes({{upper, destination}}, choose, 1, Access::force);
  delivery.problems.add(listing.problems);
  // With no entry, the job's version lands beside the file.
  for (const auto& entry : protected_files) index.put(entry.forgotten());
  TRY(index.load());
  Push push(pair, directories,
            {.updates = is_home,
             .options = {.rights = [&](const Folder&) { return Rights{job.context().umask}; }},
             .is_checkpoint = [](auto&&...) { return false; },
             .placing = [](auto&&...) { return Placing{}; },
             .mark =
                 [&](IndexEntry& entry, const Folder&) {
                   entry.set(is_home ? IndexEntry::kDisposable : IndexEntry::kRescued);
                 },
             .on_arrival = [](const std::string&) {}});
  push.send(std::move(listing));

  if (is_home && delivery.problems.count == 0 && pair.has_sent_all()) {
    TRY(index.load());
    Strings gone;
    index.for_each("", [&](const IndexEntry& entry) {
      if (entry.has(IndexEntry::kDeleted) &&
          !look_at_local(pair.local_path(entry.name)).value_or(FileInfo{}))
        gone.push_back(entry.name);
    });
    delivery.problems.add(remove_remote(pair, std::move(gone), directories));
  }
  push.finish();
  const SyncReport report = pair.take_report();
  if (report.sent.files > 0) add_once(delivery.places, destination);
  delivery.add(report);
  for (auto& path : TRY(pair.conflicts())) delivery.conflicts.push_back(std::move(path));
  return {};
}

}  // namespace

Result<> enter_lower_layer(const Job& job, size_t place) {
  if (job.context().layout.cached[place].is_read_only) return {};
  Index index(index_path(job.workspace, place));
  TRY(index.load());
  return enter_hidden(index, job.workspace.overlay_path(place));
}

bool has_written_in_layer(const Job& job, size_t place) {
  const auto contents =
      contents_of(join_path(job.workspace.overlay_path(place), "upper"), Index(""));
  return !contents || contents->has_files;
}

Result<bool> return_upper_layer(const Job& job, const DeliveryRule& rule, size_t place,
                                Delivery& delivery) {
  const Context& context = job.context();
  const CachedPath& cached = context.layout.cached[place];
  if (cached.is_read_only) return false;
  const std::string overlay = job.workspace.overlay_path(place);
  Index index(rule.without_index ? "" : index_path(job.workspace, place));
  TRY(index.load());
  Pair pair = pair_of(job, index, join_path(overlay, "upper"),
                      cached.is_file ? std::string(parent_path(cached.path)) : cached.path,
                      layer_rule(cached.kind, rule, delivery.disk_was_full), rule.job_is_running);
  if (const auto entered = enter_hidden(index, overlay);
      !entered && !index.has("") && rule.elsewhere.empty())
    return within(text("what the job has changed in {} cannot be told", cached.path),
                  entered.error());
  const LayerContents contents = TRY(contents_of(pair.local, index));

  const std::string own_name = text("{}-{}", to_field(cached.kind), base_name(cached.path));
  std::string destination =
      rule.elsewhere.empty() ? pair.remote : join_path(rule.elsewhere, own_name);
  const bool is_environment =
      rule.elsewhere.empty() && cached.kind == CachedPath::Kind::environment;
  const bool is_altered = is_environment && (contents.has_unfinished_package || has_altered(pair));
  // An installer that has met a read-only part may have left half a package.
  if (is_altered && cached.is_partial) {
    if (rule.job_is_running) {
      delivery.notes.push_back(text("the changes to {} wait until the job ends", cached.path));
      return true;
    }
    destination = join_path(context.origin, own_name + context.suffix());
    delivery.refusals.push_back(text(
        "the job changed, removed or half installed files in {}, parts of which were read-only, so "
        "that environment is left as it was, and what the job wrote there is in {}; run the job "
        "again, and it can "
        "write to all of it",
        cached.path, destination));
  }
  const uint64_t before = delivery.returned.files + delivery.removed;
  TRY(send_layer(job, rule, pair, destination, delivery));
  if (is_altered || (is_environment && cached.is_partial && contents.has_files))
    best_effort(note_observation(context, cached.path, {.was_altered = true}));
  if (destination == pair.remote && delivery.returned.files + delivery.removed > before)
    touch_seals(job.config, cached.path);
  return contents.has_files;
}

}  // namespace stagehand
