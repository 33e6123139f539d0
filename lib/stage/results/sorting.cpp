#include "stage/results/sorting.hpp"

#include <algorithm>
#include <set>

#include "stage/results/append.hpp"

namespace stagehand {
namespace {

// Takes the entries that are wanted out of the folder.
std::vector<Entry> take(Folder& folder, const std::function<bool(const Entry&)>& is_wanted) {
  const auto wanted = std::ranges::stable_partition(folder.entries, std::not_fn(is_wanted));
  std::vector<Entry> taken(std::make_move_iterator(wanted.begin()),
                           std::make_move_iterator(wanted.end()));
  folder.entries.erase(wanted.begin(), wanted.end());
  return taken;
}

// A hard link to a checkpoint goes with it, and so stays one.
void set_checkpoints_apart(Changes& changes, const Knowledge& known) {
  const auto is_checkpoint = [&](const Folder& folder, const Entry& entry) {
    const std::string path = folder.known_path(entry);
    const std::string_view name = known.places.name_of(path);
    return known.checkpoints.cover(name) && !known.manifest.knows(fact::log(name, entry.info));
  };
  std::set<uint64_t> inodes;
  for (const auto& folder : changes.writes.folders) {
    for (const auto& entry : folder.entries) {
      if (entry.info.has_other_names && is_checkpoint(folder, entry))
        inodes.insert(entry.info.inode);
    }
  }
  for (auto& folder : changes.writes.folders) {
    if ((folder.tag & kRenamed) != 0) continue;
    auto taken = take(folder, [&](const Entry& entry) {
      return is_checkpoint(folder, entry) ||
             (entry.info.has_other_names && inodes.contains(entry.info.inode));
    });
    const bool is_covered = known.checkpoints.cover(known.places.name_of(folder.known_directory()));
    if (taken.empty() && !(is_covered && folder.info)) continue;
    Folder& apart = changes.checkpoints.folders.emplace_back(folder);
    apart.entries = std::move(taken);
    if (!is_covered) apart.info.reset();
    if (is_covered && folder.entries.empty()) folder.info.reset();
  }
}

void set_appends_apart(Changes& changes, const Knowledge& known) {
  for (auto& folder : changes.writes.folders) {
    if (!folder.alias.empty() || !source_at(folder.destination).is_mounted()) continue;
    const auto may_be_append = [&](const Entry& entry) {
      const std::string path = folder.known_path(entry);
      const std::string_view name = known.places.name_of(path);
      const auto baseline = known.baselines.latest(name);
      if (!baseline ||
          (known.checkpoints.cover(name) && !known.manifest.knows(fact::log(name, entry.info))))
        return false;
      const std::string destination = folder.destination_of(entry);
      return may_have_grown(*baseline, entry.info, destination,
                            known.manifest.knows(fact::delivered(name, entry.info, destination)) ||
                                known.manifest.knows(fact::saved(name, entry.info, destination)));
    };
    for (auto& entry : take(folder, may_be_append)) {
      changes.appends.folders.push_back({folder.source,
                                         folder.destination,
                                         std::nullopt,
                                         folder.new_name,
                                         folder.tag,
                                         {std::move(entry)}});
    }
  }
}

}  // namespace

void sort_out(Changes& changes, const Knowledge& known) {
  if (!known.checkpoints.empty()) set_checkpoints_apart(changes, known);
  set_appends_apart(changes, known);
  std::erase_if(changes.writes.folders,
                [](const Folder& folder) { return !folder.info && folder.entries.empty(); });
}

}  // namespace stagehand
