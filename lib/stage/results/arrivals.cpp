#include "stage/results/arrivals.hpp"

#include <algorithm>

#include "stage/source.hpp"
#include "sync/scan.hpp"
#include "sys/lease.hpp"
#include "sys/path.hpp"

namespace stagehand {

// An object keeps no time of ours, so any of that name counts.
bool Arrivals::is_listed(const std::string& address) {
  const std::lock_guard lock(mutex_);
  const auto [place, is_new] = listed_.try_emplace(std::string(parent_path(address)));
  if (is_new) {
    const auto names = source_at(address).names_in(place->first, {context_.environment});
    if (!names) problems_.add(names.error());
    if (names) place->second.emplace(names->begin(), names->end());
  }
  return !place->second || place->second->contains(std::string(base_name(address)));
}

bool Arrivals::is_there(const IndexEntry& entry) {
  const std::string path = pair_.remote_path(entry);
  const Rule rule = pair_.rule_for(entry);
  if (!rule.resends) return true;
  if (!source_at(path).is_mounted()) return entry.local.is_directory() || is_listed(path);
  if (entry.local.is_directory()) return is_directory(path);
  return reconcile(Change::same, remote_change(entry, path, look_at_remote(path)), rule).action ==
         Action::nothing;
}

bool Arrivals::has(const IndexEntry& entry, const FileInfo& info) {
  const auto is_rescued = [&](const IndexEntry& other) {
    return other.has(IndexEntry::kRescued) && has_local_stamp(other, info);
  };
  if (!has_local_stamp(entry, info) || entry.has(IndexEntry::kAppending))
    return rule_.verify == Verify::index &&
           std::ranges::any_of(pair_.index.entries_of(entry.name), is_rescued);
  if (entry.has(IndexEntry::kInput)) return true;
  if (entry.has(IndexEntry::kBackdated) && !rule_.is_provisional()) return false;
  return rule_.verify != Verify::none && is_there(entry);
}

// A file that was sent while it was open is compared when it is sent again.
bool Arrivals::has_hidden_change(const IndexEntry& entry, const std::string& path,
                                 const FileInfo& info) const {
  if (!has_local_stamp(entry, info) || info.is_directory()) return false;
  if (rule_.trigger == Trigger::mirror)
    return entry.has(IndexEntry::kOpen) && !is_being_written(path);
  if (entry.has(IndexEntry::kOpen)) return true;
  return (rule_.verify != Verify::index || rule_.job_is_running) &&
         changed_in_secret(entry, path, info);
}

}  // namespace stagehand
