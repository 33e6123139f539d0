#include "stage/results/markers.hpp"

namespace stagehand {

void LateMarkers::set_aside(Changes& changes, const Listing& saved) {
  const auto is_tiny = [](const Folder&, const Entry& entry) {
    return MarkerOrder::rank_of(entry.info) > 0;
  };
  for (const auto& folder : changes.writes.folders) {
    if (!source_at(folder.destination).is_mounted()) uploads_.folders.push_back(folder);
  }
  take_entries(uploads_, is_tiny);
  MarkerOrder later;
  const auto add = [&](const Folder&, const Entry& entry) { later.missed(entry.info); };
  for (const Listing* listing : {&changes.checkpoints, &changes.in_doubt, &uploads_})
    listing->for_each(add);
  for (const auto& archive : changes.archives) archive.members.for_each(add);
  for (const auto& info : changes.waiting) later.missed(info);

  // A checkpoint may refer to a file that is older, and has only grown, so that goes before it.
  int64_t latest = 0;
  saved.for_each(
      [&](const Folder&, const Entry& entry) { latest = std::max(latest, entry.info.changed); });
  const auto is_log = [&](const Folder& folder, const Entry& entry) {
    const IndexEntry base = pair_.entry_for(folder, entry);
    return entry.info.born < latest &&
           (!base.remote.exists() ||
            (may_update(base, entry.info) && entry.info.size > base.local.size));
  };
  markers_ = take_entries(changes.writes, [&](const Folder& folder, const Entry& entry) {
    if (!source_at(folder.destination).is_mounted()) return is_tiny(folder, entry);
    return later.holds_back(folder.source_of(entry), entry.info) && !is_log(folder, entry);
  });
}

void LateMarkers::send(const Changes& changes, Push& push) {
  if (markers_.empty() || !pair_.index.load()) return pair_.defer_if(!markers_.empty());
  MarkerOrder& order = push.order();
  const auto check = [&](const Folder& folder, const Entry& entry) {
    if (!pair_.entry_for(folder, entry).local.has_size_and_time_of(entry.info))
      order.missed(entry.info);
  };
  for (const Listing* listing : {&changes.checkpoints, &changes.in_doubt, &std::as_const(uploads_)})
    listing->for_each(check);
  for (const auto& info : changes.waiting) order.missed(info);
  // The copy engine holds back no upload.
  const Listing held = take_entries(markers_, [&](const Folder& folder, const Entry& entry) {
    return order.holds_back(folder.source_of(entry), entry.info);
  });
  held.for_each([&](const Folder&, const Entry& entry) { order.missed(entry.info); });
  pair_.defer_if(!held.empty());
  push.send(std::move(markers_));
}

}  // namespace stagehand
