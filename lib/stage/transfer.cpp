#include "stage/transfer.hpp"

#include <unistd.h>

#include <algorithm>

#include "copy/progress.hpp"
#include "stage/s3/object_store.hpp"
#include "stage/slots.hpp"
#include "sys/fields.hpp"
#include "sys/messages.hpp"
#include "sys/path.hpp"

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
  if (limits.slots > 0 && totals.weight() >= limits.large &&
      (!limits.slots_dir.empty() || is_directory(per_node))) {
    slot.emplace(limits.slots_dir.empty() ? per_node : limits.slots_dir, limits.slots,
                 std::min<Milliseconds>(limits.slot_wait, job.patience), job.stop);
  }
  const double waited = seconds_since(start);
  Meter meter(job.stop, limits.bandwidth);
  std::optional<Progress> progress;
  if (!job.in_background)
    progress.emplace(direction == Direction::in ? "staging" : "returning", meter, totals);
  CopyReport report = work(meter);
  progress.reset();
  const Context& context = job.context();
  tell_syslog(
      Urgency::routine,
      text("transfer job={} node={} uid={} user={} direction={} files={} bytes={} seconds={:.3f} "
           "waited={:.3f} failures={} path={}",
           context.job, context.node, geteuid(),
           percent_encode(context.environment.get("SLURM_JOB_USER")),
           direction == Direction::in ? "in" : "out", report.copied.files, report.copied.bytes,
           seconds_since(start) - waited, waited, report.problems.count,
           percent_encode(shown_path(place))));
  return report;
}

CopyReport transfer(const Job& job, Direction direction, Listing& listing, CopyOptions options,
                    const std::function<bool(const Folder&)>& may_replace) {
  if (listing.empty()) return {};
  options.token = job.workspace.token();
  std::string_view place =
      direction == Direction::in ? listing.folders[0].source : listing.folders[0].destination;
  for (const auto& folder : listing.folders) {
    while (!path_below(place, direction == Direction::in ? folder.source : folder.destination)) {
      place = parent_path(place);
    }
  }
  return metered(job, direction, listing.totals(), std::string(place), [&](Meter& meter) {
    const auto split = std::stable_partition(
        listing.folders.begin(), listing.folders.end(), [](const Folder& folder) {
          return !is_object(folder.source) && !is_object(folder.destination);
        });
    const std::vector<Folder> objects(std::make_move_iterator(split),
                                      std::make_move_iterator(listing.folders.end()));
    listing.folders.erase(split, listing.folders.end());
    // The engine makes the directories that downloads go to, so that they are known as ours.
    for (const auto& folder : objects) {
      if (direction == Direction::in)
        listing.folders.push_back({folder.destination, folder.destination});
    }
    CopyReport report = copy_listing(listing, options, meter);
    if (objects.empty()) return report;
    const auto suffix = [&](const Folder& folder) {
      return may_replace && may_replace(folder) ? "" : replaced_suffix(job.context());
    };
    const CopyReport more =
        ObjectStore(job.context().environment, job.config).copy(objects, options, suffix, meter);
    report.copied += more.copied;
    report.problems.add(more.problems);
    return report;
  });
}

}  // namespace stagehand
