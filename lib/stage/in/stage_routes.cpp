#include "stage/in/stage_routes.hpp"

#include "stage/checkpoint/checkpoints.hpp"
#include "stage/in/inputs.hpp"
#include "stage/in/skeleton.hpp"
#include "stage/links.hpp"
#include "stage/records.hpp"
#include "stage/room.hpp"
#include "sync/recorder.hpp"
#include "sys/messages.hpp"

namespace stagehand {
namespace {

// On a second pass, what the first one brought is not fetched again.
void drop_present(Listing& listing) {
  for (auto& folder : listing.folders) {
    std::erase_if(folder.entries, [&](const Entry& entry) {
      const auto there = info_of(folder.destination_of(entry), Links::keep);
      return there && there->size == entry.info.size && there->modified == entry.info.modified &&
             there->changed > entry.info.changed;
    });
  }
}

// A name that scratch has already, or that lies behind a link or a file there, is the plan's.
void drop_taken(Listing& listing, const Places& places) {
  std::erase_if(listing.folders, [&](const Folder& folder) {
    return resolved_path(folder.destination) != folder.destination ||
           !is_directory(nearest_existing(folder.destination)) ||
           !path_below(places.scratch, folder.destination);
  });
  for (auto& folder : listing.folders) {
    std::erase_if(folder.entries, [&](const Entry& entry) {
      return info_of(folder.destination_of(entry), Links::keep).has_value();
    });
  }
}

// Also what an input has brought already.
Result<> enter_restored(const Workspace& workspace, Index& index, const Listing& listing,
                        const Places& places, Need need) {
  TRY(index.load());
  const Checkpoints checkpoints = TRY(Checkpoints::of(workspace));
  const auto enter = [&](const std::string& path, const std::string& source,
                         const FileInfo& there) {
    const std::string_view name = places.name_of(path);
    IndexEntry entry = index.find(name, path_in_index(places.origin, name, normal_path(source)));
    // What lies behind a link is not ours to rotate.
    const bool rotates = checkpoints.cover(name) && entry.path.empty();
    if (!rotates && (need == Need::checkpoint || there.is_directory())) return;
    if (!entry.remote.exists()) entry.remote = Stamp::of(there);
    index.put(
        entry.set(IndexEntry::kRestorable)
            .set(IndexEntry::kDisposable, rotates)
            .set(IndexEntry::kSavedFile, !checkpoints.empty())
            .set(IndexEntry::kResumed, need == Need::resumed || entry.has(IndexEntry::kResumed)));
  };
  for (const auto& folder : listing.folders) {
    if (folder.info) enter(folder.destination, folder.source, *folder.info);
    for (const auto& entry : folder.entries)
      enter(folder.destination_of(entry), folder.source_of(entry), entry.info);
  }
  return index.flush();
}

}  // namespace

Result<Totals> stage_routes(const Job& job, std::vector<Route> routes, const Places& places,
                            Safety safety, Need need) {
  if (routes.empty()) return Totals{};
  const int listers = job.config.transfer.threads > 0 ? job.config.transfer.threads : 32;
  Inputs inputs = TRY(list_inputs(std::move(routes), job.context(), places, listers));
  const Listing restored = need >= Need::checkpoint ? inputs.listing : Listing{};
  if (safety != Safety::direct) drop_present(inputs.listing);
  if (need == Need::implied || need == Need::saved_file) drop_taken(inputs.listing, places);
  TRY(need_room(job, places.scratch, room_for(inputs.listing),
                need == Need::saved_file ? "the files that were saved with the checkpoint (which "
                                           "--stage-exclude can leave out) take"
                                         : "the inputs take"));
  for (const auto& path : inputs.listing.special) {
    warn(text("{} is not staged: it is a socket, FIFO or device", path));
  }

  Index index(index_path(job.workspace));
  Recorder recorder(index, places.scratch, places.origin,
                    need == Need::implied                ? IndexEntry::kImplied
                    : job.context().layout.is_in_place() ? IndexEntry::kDisposable
                                                         : 0U);
  const Relinker relinker(inputs.routes);
  CopyOptions options = recorder.options();
  options.safety = safety;
  options.threads = job.threads(inputs.routes);
  options.stop_at_failure = need != Need::implied;
  options.on_directory = [&](const Folder* folder, const std::string& path, bool is_new) {
    const std::string home = join_path(places.origin, places.name_of(path));
    const bool is_home = folder != nullptr && folder->source == home;
    const bool is_listed = folder != nullptr && folder->info;
    if (!is_new || path == places.scratch) return;
    const bool stands_in = folder == nullptr || (!is_listed && safety == Safety::direct && is_home);
    recorder.add_directory(path, stands_in              ? stand_in(home, path)
                                 : is_home && is_listed ? *folder->info
                                                        : FileInfo{});
  };
  options.relink = [&](const Folder& folder, const std::string& target) {
    const std::string named = normal_path(join_path(folder.destination, target));
    const bool is_staged =
        need == Need::implied && path_below(places.scratch, named) && info_of(named, Links::keep);
    return is_staged ? target : relinker.inward(folder, target);
  };
  const CopyReport report = transfer(job, Direction::in, std::move(inputs.listing), options);
  TRY(recorder.flush());
  TRY(report.problems.result());
  if (!restored.empty()) TRY(enter_restored(job.workspace, index, restored, places, need));
  return report.copied;
}

}  // namespace stagehand
