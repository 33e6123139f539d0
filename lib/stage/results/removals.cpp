#include "stage/results/removals.hpp"

#include <algorithm>

#include "stage/canary.hpp"
#include "stage/checkpoint/rotation.hpp"
#include "sync/scan.hpp"

namespace stagehand {

Strings removed_names(const Sources& sources, bool is_busy, int64_t unsent_since) {
  const Pair& pair = sources.pair;
  const DeliveryRule& rule = sources.rule;
  const bool is_in_place = sources.job.context().layout.is_in_place();

  const auto is_in_scratch = [&](std::string_view name) {
    return look_at_local(pair.local_path(name)).value_or(FileInfo{}).has_value();
  };
  // In place, only what was missing before the delivery counts, since what the job has renamed
  // later has not arrived.
  const auto is_gone = [&](const IndexEntry& entry) {
    return (!is_in_place || (entry.has(IndexEntry::kDeleted) && entry.deleted < unsent_since)) &&
           !is_in_scratch(entry.name);
  };
  std::vector<IndexEntry> checkpoints;
  Strings others;
  pair.index.for_each("", [&](const IndexEntry& entry) {
    if (!entry.has(IndexEntry::kDisposable) || entry.name.empty()) return;
    if (entry.path.empty() && sources.checkpoints.cover(entry.name)) {
      checkpoints.push_back(entry);
    } else if (is_gone(entry) && (others.empty() || others.back() != entry.name)) {
      others.push_back(entry.name);
    }
  });

  // In place, a job that has ended meant every removal. Otherwise one that has cleared out its
  // checkpoints leaves the last save as it is.
  const bool has_ended = is_in_place && !rule.job_is_running;
  const auto is_file = [](const IndexEntry& entry) { return !entry.remote.is_directory(); };
  const bool is_cleared = std::ranges::any_of(checkpoints, is_file) &&
                          std::ranges::none_of(checkpoints, [&](const IndexEntry& entry) {
                            return is_file(entry) && is_in_scratch(entry.name);
                          });
  Strings gone = has_ended || (!is_cleared && !is_busy) ? std::move(others) : Strings{};
  if (rule.trigger == Trigger::mirror) checkpoints.clear();
  for (const auto& entry :
       has_ended && !is_busy ? checkpoints : rotated_away(checkpoints, is_in_scratch)) {
    if (is_gone(entry)) gone.push_back(entry.name);
  }
  if (!is_in_place || gone.empty() || canary_lives(sources.job.workspace)) return gone;
  sources.pair.note(text(
      "the copy lacks {}, which may be by a power cut or a cleaner, so nothing is deleted in {}",
      count_of(gone.size(), "file"), pair.remote));
  return {};
}

}  // namespace stagehand
