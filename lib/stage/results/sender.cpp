#include "stage/results/sender.hpp"

#include <algorithm>

#include "copy/pool.hpp"
#include "stage/links.hpp"
#include "stage/results/append.hpp"
#include "stage/results/clash.hpp"
#include "stage/results/pack_results.hpp"
#include "sync/name_lock.hpp"
#include "sys/file_system.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

constexpr int kMostAppenders = 16;  // each may have a few megabytes in memory
// A script's own rsync would pass over a provisional copy that had its source's time, and might
// then remove the source; and with that the copy would go.
constexpr int64_t kBackdate = 2 * kNanosecondsASecond;

}  // namespace

Sender::Sender(const Job& job, const DeliveryRule& rule, const Places& places, Books& books,
               Delivery& delivery)
    : job_(job),
      rule_(rule),
      places_(places),
      books_(books),
      delivery_(delivery),
      in_memory_(
          Dir::open(places.scratch).and_then(file_system_of).value_or(FileSystem{}).in_memory) {}

Listing Sender::append(const Changes& changes, Listing listing) {
  Listing whole;
  if (listing.empty()) return whole;
  has_sent_ = true;
  const std::string token = job_.workspace.token();
  CopyReport done;
  const auto append_one = [&](Folder& folder, Meter& meter) {
    Entry& entry = folder.entries[0];
    const std::string source = folder.source_of(entry);
    const std::string_view name = places_.name_of(source);
    const auto appended = append_new_bytes(
        {name, folder, entry, token, job_.context().umask, books_.manifest, books_.baselines, meter,
         rule_.is_provisional(), rule_.is_periodic(), !changes.superseded,
         is_provisional(name, entry.info) && !is_in_place_ ? kBackdate : 0});
    if (appended == Appended::all) enter(folder, entry, folder.destination_of(entry));
    const std::lock_guard lock(mutex_);
    if (!appended) return done.problems.add(appended.error());
    if (appended == Appended::all) done.copied.add(entry.info);
    if (appended != Appended::nothing) return;
    books_.baselines.add({key_of(name)});
    whole.folders.push_back(folder);
  };
  metered(job_, Direction::out, listing.totals(), listing.folders[0].destination,
          [&](Meter& meter) {
            Pool pool(std::min(job_.threads(changes.routes), kMostAppenders));
            for (auto& folder : listing.folders) pool.submit([&] { append_one(folder, meter); });
            pool.finish();
            return done;
          });
  delivery_.returned += done.copied;
  delivery_.problems.add(done.problems);
  best_effort(books_.baselines.flush(true));
  return whole;
}

// The closest of the places that the order names.
void Sender::reach(const std::string& address) {
  const std::string path = shown_path(normal_path(address));
  const std::lock_guard lock(mutex_);
  std::string_view closest;
  for (const auto& place : delivery_.places) {
    if (place.size() > closest.size() && path.starts_with(place + "/")) closest = place;
  }
  add_once(reached_, std::string(closest.empty() ? parent_path(path) : closest));
}

void Sender::pack(Archive& archive) {
  ClashSettler settler(job_.workspace, books_.manifest, books_.baselines);
  const std::string& name = archive.path;
  const std::string path =
      rule_.elsewhere.empty() ? name : join_path(rule_.elsewhere, base_name(name));
  const auto landed = [&](const std::string& where, const FileInfo& there) {
    books_.manifest.add(fact::wrote(name, where, there));
    // Each node has packed only its own part.
    if (job_.context().nodes && where != path) delivery_.conflicts.push_back(path);
  };
  const CopyReport report = pack_results(job_, archive.members, path,
                                         {settler, {.may_replace = archive.may_replace}, landed});
  if (report.problems.count == 0) {
    books_.manifest.add(fact::delivered(name, fingerprint_of(archive.members), goal(name)));
    reach(path);
  }
  delivery_.returned += report.copied;
  delivery_.problems.add(report.problems);
  for (auto& note : settler.notes()) delivery_.notes.push_back(std::move(note));
}

// What goes elsewhere is entered with no destination.
std::string_view Sender::goal(const std::string& destination) const {
  return rule_.elsewhere.empty() ? std::string_view(destination) : "";
}

void Sender::copy(const Changes& changes, Listing listing, Commit commit) {
  if (listing.empty()) return;
  has_sent_ = true;
  ClashSettler settler(job_.workspace, books_.manifest, books_.baselines);
  const Relinker relinker(changes.routes);
  const std::vector<Route> elsewhere{{places_.scratch, rule_.elsewhere}};
  const bool are_companions = rule_.is_provisional() && !commit && !is_in_place_;
  CopyOptions options{.threads = job_.threads(rule_.elsewhere.empty() ? changes.routes : elsewhere),
                      .source_root = places_.scratch,
                      .spent = job_.context().format_2_files(),
                      .access = Access::force,
                      .sums = rule_.job_is_running,
                      .frugal = true,
                      .rights =
                          [this](const Folder& folder) {
                            return Rights{job_.context().umask,
                                          rule_.elsewhere.empty() && (folder.tag & kRenamed) == 0};
                          },
                      .commit = std::move(commit),
                      .backdate = are_companions ? kBackdate : 0,
                      .suffix = job_.context().suffix()};
  if (rule_.job_is_running) {
    options.must_be_still = [this](const Folder& folder, const Entry& entry) {
      const std::string path = folder.known_path(entry);
      return books_.checkpoints.cover(places_.name_of(path)) &&
             !books_.manifest.knows(fact::log(places_.name_of(path), entry.info));
    };
  }
  options.on_clash = [&](const Arrival& arrival) {
    return settler.settle(arrival, {.may_replace = (arrival.folder.tag & kReplaces) != 0});
  };
  options.on_copied = [&](const Copied& copied) {
    settler.note_written(copied);
    enter_copy(copied);
  };
  options.on_directory = [this](const Folder* folder, const std::string& path) {
    if (folder != nullptr && folder->info) return enter_directory(*folder, *folder->info);
    // It may have been made only to hold a file.
    if (is_in_place_ && rule_.job_is_running) enter_holder(path);
  };
  options.relink = [&](const Folder& folder, const std::string& target) {
    if (is_in_place_) return target;
    if (!rule_.elsewhere.empty())
      return Relinker({}).outward(folder, target, places_.stage_dir, elsewhere[0]);
    return relinker.outward(folder, target, places_.stage_dir, {places_.scratch, places_.origin});
  };
  const CopyReport report =
      transfer(job_, Direction::out, std::move(listing), options,
               [](const Folder& folder) { return (folder.tag & kReplaces) != 0; });
  delivery_.returned += report.copied;
  const bool overtaken =
      rule_.job_is_running && report.problems.count > 0 &&
      std::ranges::all_of(report.problems.first, [](const Error& e) { return e.code == EAGAIN; });
  if (overtaken) delivery_.busy = true;
  if (!overtaken) delivery_.problems.add(report.problems);
  for (auto& note : settler.notes()) delivery_.notes.push_back(std::move(note));
}

void Sender::enter_copy(const Copied& copied) {
  const auto& [folder, entry, written, given_name] = copied;
  const std::string destination = folder.destination_of(entry);
  const std::string source = folder.known_path(entry);
  const std::string_view name = places_.name_of(source);
  const bool is_twin = rule_.elsewhere.empty() && given_name == folder.name_for(entry);
  const bool may_change_unseen = rule_.job_is_running && entry.info.is_regular() &&
                                 (in_memory_ || is_being_written(folder.source_of(entry)));
  if (rule_.job_is_running && entry.info.is_regular() && source_at(destination).is_mounted()) {
    books_.baselines.add({key_of(name), is_twin ? key_of(normal_path(destination)) : 0,
                          entry.info.inode, entry.info.size, entry.sum, 0,
                          may_change_unseen ? Baseline::Kind::untimed : Baseline::Kind::whole});
  } else if (rule_.elsewhere.empty() && books_.baselines.latest(name)) {
    books_.baselines.add({key_of(name)});
  }
  if (given_name.empty()) NameLock::clear_own(destination, job_.workspace.token());
  // The store tells no checksum of ours, so a file that may change in secret is sent again.
  if (may_change_unseen && !source_at(destination).is_mounted()) return reach(destination);
  enter(folder, entry,
        given_name.empty() ? destination : join_path(folder.destination, given_name));
}

bool Sender::is_provisional(std::string_view name, const FileInfo& info) const {
  return rule_.is_provisional() &&
         (!books_.checkpoints.cover(name) || books_.manifest.knows(fact::log(name, info)));
}

// An input stays in the origin though the job removes it, and so does what "put" has sent.
Placed::Role Sender::role_of(std::string_view name, const FileInfo& info) const {
  if (books_.checkpoints.cover(name)) return Placed::Role::checkpoint;
  if (is_in_place_ && (rule_.job_is_running || info.is_directory()))
    return Placed::Role::provisional;
  if (!rule_.is_provisional()) return Placed::Role::result;
  const auto earlier = books_.placements.find(name);
  const bool is_new =
      earlier != books_.placements.end()
          ? earlier->second.role != Placed::Role::result
          : info.is_directory() || books_.baselines.latest(name).value_or(Baseline{}).inode == 0;
  return is_new ? Placed::Role::provisional : Placed::Role::result;
}

// In place, the ledger tells of each name's own twin, and of no other copy.
bool Sender::is_kept_in_ledger(const Folder& folder) const {
  return (folder.tag & kInDoubt) == 0 &&
         (!is_in_place_ || ((folder.tag & kRenamed) == 0 && rule_.elsewhere.empty()));
}

void Sender::enter(const Folder& folder, const Entry& entry, const std::string& landed) {
  const std::string source = folder.known_path(entry);
  const std::string_view name = places_.name_of(source);
  const std::string destination = folder.destination_of(entry);
  if (is_provisional(name, entry.info)) books_.manifest.add(fact::companion(name));
  // In place, only what was sampled is left to confirm.
  if (is_provisional(name, entry.info) &&
      (!is_in_place_ || (rule_.is_periodic() && entry.info.size > kCheapToCheck))) {
    books_.manifest.add(fact::saved(name, entry.info, destination));
  } else {
    books_.manifest.add(fact::delivered(name, entry.info, goal(destination)));
  }
  reach(landed);
  // Another node may have sent its own part of a file that the ranks meant to share.
  if (job_.context().nodes && !rule_.job_is_running && (folder.tag & kInDoubt) == 0 &&
      landed != destination && !books_.manifest.knows(fact::cut_off(name, entry.info))) {
    const std::lock_guard lock(mutex_);
    delivery_.conflicts.push_back(destination);
  }
  if (is_kept_in_ledger(folder) && source_at(landed).is_mounted()) {
    Placed placed{std::string(name), landed,
                  rule_.elsewhere.empty() ? role_of(name, entry.info) : Placed::Role::result,
                  round_};
    if (is_in_place_) placed.inode = entry.info.inode;
    if (placed.role != Placed::Role::result)
      placed.there = fresh_info_of(landed, Links::keep).value_or(FileInfo{});
    // With others' lines in it, it is not ours to remove.
    if (entry.info.is_regular() && placed.there.size != entry.info.size)
      placed.role = Placed::Role::result;
    books_.ledger.add(placed);
  }
  if (entry.info.size >= kMebibyte) best_effort(books_.manifest.flush());
}

void Sender::enter_holder(const std::string& path) {
  const std::string name(path_below(places_.origin, path).value_or(""));
  const auto placed = books_.placements.find(name);
  const auto info = info_of(join_path(places_.scratch, name), Links::keep);
  if (name.empty() || !info || !info->is_directory() ||
      (placed != books_.placements.end() && placed->second.role != Placed::Role::gone))
    return;
  const FileInfo there = info_of(path).value_or(FileInfo{});
  chmod(path.c_str(), (info->mode & 01777U) | S_IRWXU | (there.mode & S_ISGID));
  books_.ledger.add({name,
                     path,
                     Placed::Role::provisional,
                     round_,
                     {.mode = static_cast<uint16_t>(info->mode | S_IRWXU)}});
}

void Sender::enter_directory(const Folder& folder, const FileInfo& info) {
  const std::string directory = folder.known_directory();
  const std::string_view name = places_.name_of(directory);
  books_.manifest.add(fact::delivered_directory(name, goal(folder.destination)));
  books_.manifest.add_directory_mode(name, info.mode);
  const Placed::Role role = role_of(name, info);
  if (role != Placed::Role::result && (is_in_place_ || !folder.sets_mode) && !name.empty() &&
      is_kept_in_ledger(folder) && rule_.elsewhere.empty())
    books_.ledger.add({std::string(name), folder.destination, role, round_, {.mode = info.mode}});
}

}  // namespace stagehand
