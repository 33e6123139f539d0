#include "stage/in/stage_routes.hpp"

#include "stage/checkpoint/checkpoints.hpp"
#include "stage/in/inputs.hpp"
#include "stage/in/recorder.hpp"
#include "stage/in/skeleton.hpp"
#include "stage/ledger.hpp"
#include "stage/links.hpp"
#include "stage/room.hpp"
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
void enter_restored(const Workspace& workspace, const Listing& listing, const Places& places,
                    Need need) {
  Ledger ledger(workspace);
  Manifest manifest(workspace.directory());
  const Checkpoints checkpoints = Checkpoints::of(workspace).value_or(Checkpoints{});
  for (const auto& folder : listing.folders) {
    if (folder.info && need == Need::checkpoint)
      ledger.add({std::string(places.name_of(folder.destination)),
                  folder.source,
                  Placed::Role::checkpoint,
                  0,
                  {.mode = S_IFDIR}});
    for (const auto& entry : folder.entries) {
      const std::string name(places.name_of(folder.destination_of(entry)));
      const std::string path = folder.source_of(entry);
      // What lies behind a link is not ours to rotate.
      const bool rotates = checkpoints.cover(name) && path == join_path(places.origin, name);
      if (need == Need::checkpoint && !rotates) continue;
      ledger.add({name, path, rotates ? Placed::Role::checkpoint : Placed::Role::result, 0,
                  rotates ? entry.info : FileInfo{}});
      if (!checkpoints.empty()) manifest.add(fact::companion(name));
    }
  }
  best_effort(manifest.flush());
}

}  // namespace

Result<Totals> stage_routes(const Job& job, std::vector<Route> routes, const Places& places,
                            Safety safety, Need need) {
  if (routes.empty()) return Totals{};
  const int listers = job.config.transfer.threads > 0 ? job.config.transfer.threads : 32;
  Inputs inputs = TRY(list_inputs(std::move(routes), job.context(), places, listers));
  if (need >= Need::checkpoint) enter_restored(job.workspace, inputs.listing, places, need);
  if (safety != Safety::direct) drop_present(inputs.listing);
  if (need == Need::implied || need == Need::companion) drop_taken(inputs.listing, places);
  TRY(need_room(job, places.scratch, room_for(inputs.listing),
                need == Need::companion ? "the files that were saved with the checkpoint (which "
                                          "--stage-exclude can leave out) take"
                                        : "the inputs take"));
  for (const auto& path : inputs.listing.special) {
    warn(text("{} is not staged: it is a socket, FIFO or device", path));
  }

  Recorder recorder(job.workspace, places);
  const Relinker relinker(inputs.routes);
  CopyOptions options{
      .safety = safety,
      .threads = job.threads(inputs.routes),
      .stop_at_failure = need != Need::implied,
      .frugal = true,
      .one_version = true,
      .rights = [](const Folder&) { return Rights{.is_at_home = true, .is_input = true}; }};
  options.on_copied = [&](const Copied& copied) {
    const std::string source = normal_path(copied.folder.source_of(copied.entry));
    const bool is_summed = !copied.name.empty() && source_at(source).is_mounted();
    recorder.add_file(copied.folder.destination_of(copied.entry), copied.written, source,
                      is_summed ? std::optional(copied.entry.sum) : std::nullopt);
    recorder.manifest().add(fact::read(source, copied.entry.info));
    if (need == Need::implied)
      recorder.manifest().add(
          fact::unasked(places.name_of(copied.folder.destination_of(copied.entry))));
  };
  options.on_directory = [&](const Folder* folder, const std::string& path) {
    const std::string_view name = places.name_of(path);
    if (!name.empty() && (folder == nullptr || (!folder->info && safety == Safety::direct &&
                                                folder->source == join_path(places.origin, name))))
      stand_in(join_path(places.origin, name), path);
    recorder.add_directory(path);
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
  return report.copied;
}

}  // namespace stagehand
