#include "stage/nodes/outgoing.hpp"

#include <algorithm>

#include "copy/checksum.hpp"
#include "stage/baselines.hpp"
#include "stage/checkpoint/checkpoints.hpp"
#include "stage/ledger.hpp"
#include "stage/manifest.hpp"

namespace stagehand {

namespace {

constexpr uint64_t kLargestOpen = 16U << 20U;
constexpr uint64_t kLongestLines = 64U << 20U;

}  // namespace

Result<Outgoing> Outgoing::find(const Job& job, Agreement& agreement) {
  Outgoing outgoing(job, agreement);
  for (auto& difference : TRY(agreement.differences())) {
    const bool may_be_open = !job.context().is_peer() && difference.info.size <= kLargestOpen;
    if (!difference.info.is_regular() || may_be_open ||
        !is_being_written(join_path(outgoing.scratch_, difference.name)))
      outgoing.changes_.push_back({std::move(difference)});
  }
  return outgoing;
}

uint64_t Outgoing::bytes() const {
  uint64_t sum = 0;
  for (const auto& change : changes_)
    sum += change.info.is_regular() && change.link.empty() ? change.info.size : 0;
  return sum;
}

Result<uint64_t> Outgoing::set_down(const std::string& directory, uint64_t most) {
  std::vector<Change*> files;
  for (auto& change : changes_) {
    if (change.info.is_regular()) files.push_back(&change);
  }
  std::ranges::sort(files, std::greater<>(),
                    [](const Change* change) { return change->info.size; });
  std::vector<Route> routes;
  for (uint64_t left = bytes(); Change * change : files) {
    if (left <= most) break;
    left -= change->info.size;
    change->link = join_path(directory, change->name);
    routes.push_back({join_path(scratch_, change->name), change->link});
  }
  Listing listing = list_routes(routes, {}, 1, Access::force);
  TRY(listing.problems.result());
  CopyOptions options{.threads = job_->threads(routes), .access = Access::force, .frugal = true};
  options.rights = [this](const Folder&) { return Rights{job_->context().umask, true}; };
  TRY(transfer(*job_, Direction::out, std::move(listing), options).problems.result());
  return routes.size();
}

std::optional<bool> Outgoing::growth_of(const Change& change) const {
  const Agreed before = change.before.value_or(Agreed{});
  const uint64_t start = before.info.size;
  if (!change.info.is_regular() || !before.info.is_regular() || change.info.size <= start ||
      change.info.inode != before.info.inode)
    return std::nullopt;
  const auto file = open_file(join_path(scratch_, change.name), O_RDONLY | O_NONBLOCK);
  if (!file || checksum_of(file->get(), change.name, 0, start) != before.sum) return std::nullopt;
  const uint64_t from = start == 0 ? 0 : start - 1;
  std::string added(std::min(change.info.size - from, kLongestLines), '\0');
  return read_at(file->get(), added, from, change.name) == change.info.size - from &&
         (start == 0 || added.starts_with('\n')) && added.ends_with('\n') &&
         added.find('\0') == std::string::npos;
}

Result<> Outgoing::pack(ParcelWriter& parcel) {
  const Workspace& workspace = job_->workspace;
  const Checkpoints checkpoints = TRY(Checkpoints::of(workspace));
  const Placements placements = Ledger(workspace).read();
  Manifest manifest(workspace.directory());
  if (!placements.empty()) TRY(manifest.load());
  for (auto& change : changes_) {
    ParcelItem item{change.name};
    if (change.before) item.base_size = change.before->info.size;
    if (change.before) item.base_modified = change.before->info.modified;
    if (workspace.context.is_peer() && checkpoints.cover(change.name)) item.is_kept = true;
    if (const auto placed = placements.find(change.name); placed != placements.end()) {
      const auto there = fresh_info_of(placed->second.path, Links::keep);
      if (there && manifest.knows(fact::wrote(change.name, placed->second.path, *there)))
        std::tie(item.saved_path, item.saved_size, item.saved_modified) =
            std::tuple(placed->second.path, there->size, there->modified);
    }
    if (!change.link.empty()) {
      item.target = change.link;
      TRY(parcel.add(item, "", {.modified = change.info.modified, .mode = S_IFLNK | 0777}));
      change.sent = Contents{change.info.size};
      continue;
    }
    if (workspace.context.is_peer()) item.grew = growth_of(change);
    const auto sent = parcel.add(item, join_path(scratch_, change.name), change.info);
    // Another step may have removed it meanwhile.
    if (!sent && sent.error().code != ENOENT) return Failure(sent.error());
    if (sent) change.sent = *sent;
  }
  return parcel.finish();
}

Result<> Outgoing::confirm() {
  const Workspace& workspace = job_->workspace;
  const Checkpoints checkpoints = TRY(Checkpoints::of(workspace));
  Manifest manifest(workspace.directory());
  Baselines baselines(workspace.directory());
  for (auto& change : std::exchange(changes_, {})) {
    if (!change.sent) continue;
    const std::string& name = change.name;
    if (change.info.is_regular()) change.info.size = change.sent->size;
    agreement_->set(name, {change.info, change.sent->sum});
    if (!workspace.context.is_peer() || checkpoints.cover(name) || change.info.mode == 0) continue;
    manifest.add(change.info.is_directory() ? fact::staged_directory(name)
                                            : fact::staged(name, change.info));
    if (change.info.is_directory()) manifest.add_directory_mode(name, change.info.mode);
    if (!change.info.is_regular()) continue;
    manifest.add(fact::shared(name, change.info));
    baselines.add({key_of(name)});
  }
  TRY(baselines.flush());
  TRY(manifest.flush());
  return agreement_->flush();
}

}  // namespace stagehand
