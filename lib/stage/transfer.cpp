#include "stage/transfer.hpp"

#include <algorithm>
#include <thread>

#include "copy/progress.hpp"
#include "stage/slots.hpp"
#include "stage/transfer_event.hpp"
#include "store/stores.hpp"
#include "sys/path.hpp"
#include "sys/pause.hpp"
#include "sys/replace_file.hpp"

namespace stagehand {

int Job::threads(const std::vector<Route>& routes) const {
  constexpr size_t enough = 16;
  Strings places;
  for (size_t i = 0; i < routes.size() && places.size() < enough; ++i) {
    for (const auto* path : {&routes[i].source, &routes[i].destination}) {
      add_once(places, routes.size() < enough ? *path : std::string(parent_path(*path)));
    }
  }
  return threads_for(config.transfer.threads, places);
}

CopyReport metered(const Job& job, Direction direction, const Totals& totals,
                   std::string_view place, const std::function<CopyReport(Meter&)>& work) {
  const TransferSettings& limits = job.config.transfer;
  const auto start = Clock::now();
  std::optional<Slot> slot;
  const std::string per_node = join_path(job.workspace.store(), kSlotsName);
  // A save sends its saved files in the middle of its checkpoints, and must not wait for itself.
  thread_local bool has_slot = false;
  const bool had_slot = has_slot;
  if (!had_slot && limits.slots > 0 && totals.weight() >= limits.large &&
      (!limits.slots_dir.empty() || is_directory(per_node))) {
    slot.emplace(limits.slots_dir.empty() ? per_node : limits.slots_dir, limits.slots,
                 std::min<Milliseconds>(limits.slot_wait, job.patience), job.stop);
  }
  const auto granted = Clock::now();
  Meter meter(job.stop, limits.bandwidth);
  std::optional<Progress> progress;
  if (!job.in_background)
    progress.emplace(direction == Direction::in ? "staging" : "returning", meter, totals);
  std::jthread reporter([&](const std::stop_token& stop) {
    const Dir& work = job.workspace.directory();
    bool has_reported = false;
    for (; !had_slot && pause_for(stop, 500ms); has_reported = true)
      best_effort(
          rewrite_line(work, kProgressName,
                       encode_record(TransferProgress{direction, meter.bytes(), totals.bytes,
                                                      meter.files(), totals.files}),
                       0600, Durability::cached));
    if (has_reported) best_effort(work.remove_file(kProgressName));
  });
  has_slot = had_slot || slot.has_value();
  CopyReport report = work(meter);
  has_slot = had_slot;
  reporter = {};
  progress.reset();
  record_transfer(job.workspace, {direction, shown_path(place), wall_clock(), report.copied.files,
                                  report.copied.bytes, report.problems.count,
                                  std::chrono::round<Milliseconds>(Clock::now() - granted).count(),
                                  std::chrono::round<Milliseconds>(granted - start).count()});
  return report;
}

CopyReport transfer(const Job& job, Direction direction, Listing listing, CopyOptions options,
                    const std::function<bool(const Folder&)>& may_replace) {
  if (listing.empty()) return {};
  options.token = job.workspace.token();
  const auto far_end = direction == Direction::in ? &Folder::source : &Folder::destination;
  const Totals totals = listing.totals();
  std::string place = listing.folders[0].*far_end;
  std::vector<std::pair<const Source*, Listing>> parts;
  for (auto& folder : listing.folders) {
    while (!path_below(place, folder.*far_end)) place = std::string(parent_path(place));
    const Source* source = &source_at(folder.*far_end);
    auto part = std::ranges::find(parts, source, &decltype(parts)::value_type::first);
    if (part == parts.end())
      part = parts.insert(source->is_mounted() ? parts.begin() : part, {source, {}});
    part->second.folders.push_back(std::move(folder));
  }
  return metered(job, direction, totals, place, [&](Meter& meter) {
    const SuffixFor suffix = [&](const Folder& folder) {
      return job.suffix_for_older(may_replace && may_replace(folder));
    };
    CopyReport report;
    for (auto& [source, part] : parts)
      report += source->carry(part, options, suffix, meter, job.reach());
    return report;
  });
}

}  // namespace stagehand
