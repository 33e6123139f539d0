#include "sync/push.hpp"

#include "copy/pool.hpp"
#include "sync/blocks.hpp"
#include "sync/keep.hpp"
#include "sync/scan.hpp"
#include "sys/file_system.hpp"
#include "sys/lease.hpp"
#include "sys/path.hpp"
#include "sys/units.hpp"

namespace stagehand {
namespace {

constexpr int kMostUpdaters = 16;  // each may have a few megabytes in memory

}  // namespace

Push::Push(Pair& pair, RemoteDirectories& directories, Pushing how)
    : pair_(pair),
      directories_(directories),
      how_(std::move(how)),
      is_in_memory_(
          Dir::open(pair.local).and_then(file_system_of).value_or(FileSystem{}).in_memory) {}

// False if there is nothing to send.
bool Push::prepare(Listing& listing) {
  if (listing.empty()) return false;
  if (const auto loaded = pair_.index.load(); !loaded) {
    pair_.count_problem(loaded.error());
    return false;
  }
  for (auto& folder : listing.folders) {
    const std::string directory = folder.known_directory();
    const std::string_view name = pair_.name_of(directory);
    IndexEntry base = pair_.entry_for(name, folder.destination);
    if (folder.info && base.local.is_directory()) {
      if (directories_.begin_chmod(base, *folder.info)) folder.info.reset();
    } else if (folder.info && pair_.rule.is_exclusive) {
      pair_.index.put(base.set(IndexEntry::kMaking));
    }
    if (folder.info || !folder.entries.empty()) directories_.open(name, folder.destination);
  }
  best_effort(pair_.index.flush());
  std::erase_if(listing.folders,
                [](const Folder& folder) { return !folder.info && folder.entries.empty(); });
  return !listing.empty();
}

// Files with a new hard link. All their names go whole, so that the copies are one file too.
std::set<uint64_t> Push::newly_linked(const Listing& listing) const {
  std::set<uint64_t> inodes;
  listing.for_each([&](const Folder& folder, const Entry& entry) {
    if (entry.info.has_other_names && !may_update(pair_.entry_for(folder, entry), entry.info))
      inodes.insert(entry.info.inode);
  });
  return inodes;
}

// A new mode goes first. The rest goes by rank, which the copy engine sees to unless some tiny
// files are updated where they are.
void Push::send(Listing listing) {
  if (pair_.rule.deletes && !is_lenient_) {
    for (auto& folder : std::exchange(listing.folders, {}))
      (base_name(folder.source) == "__pycache__" ? bytecode_ : listing)
          .folders.push_back(std::move(folder));
  }
  if (!prepare(listing)) return;
  const std::set<uint64_t> linked = newly_linked(listing);
  bool has_tiny_updates = false;
  const auto take_updates = [&](int rank) {
    return take_entries(listing, [&](const Folder& folder, const Entry& entry) {
      if (!how_.updates || !folder.alias.empty() || !pair_.transport.is_mounted(folder.destination))
        return false;
      const IndexEntry base = pair_.entry_for(folder, entry);
      if (!may_update(base, entry.info) || linked.contains(entry.info.inode)) return false;
      if (base.local.has_size_and_time_of(entry.info)) return rank == 0;
      if (how_.is_checkpoint(base.name, entry.info)) return false;
      if (MarkerOrder::rank_of(entry.info) > rank) has_tiny_updates = true;
      return MarkerOrder::rank_of(entry.info) == rank;
    });
  };
  Listing whole = update(take_updates(0));
  for (int rank = 1; has_tiny_updates && rank < MarkerOrder::kRanks; ++rank) {
    has_tiny_updates = false;
    Listing updates = take_updates(rank);
    Listing later = take_entries(listing, [&](const Folder&, const Entry& entry) {
      return MarkerOrder::rank_of(entry.info) >= rank;
    });
    listing.add(std::move(whole));
    copy(std::exchange(listing, std::move(later)));
    whole = update(std::move(updates));
    prepare(listing);
  }
  listing.add(std::move(whole));
  copy(std::move(listing));
  pair_.defer_if(order_.has_held_back());
}

void Push::finish() {
  // Someone may have removed the package meanwhile.
  std::erase_if(bytecode_.folders, [](const Folder& folder) {
    return !is_directory(std::string(parent_path(folder.destination)));
  });
  is_lenient_ = true;
  send(std::exchange(bytecode_, {}));
  directories_.finish();
}

void Push::send_together(Listing listing, Commit commit) {
  const std::set<uint64_t> linked = newly_linked(listing);
  Listing same = take_entries(listing, [&](const Folder& folder, const Entry& entry) {
    const IndexEntry base = pair_.entry_for(folder, entry);
    return how_.updates && may_update(base, entry.info) && !linked.contains(entry.info.inode) &&
           base.local.has_size_and_time_of(entry.info) && base.local.changed != entry.info.changed;
  });
  listing.add(update(std::move(same)));
  if (!prepare(listing)) return;
  copy(std::move(listing),
       [&](const Problems& problems) { return commit(problems) && pair_.index.load(); });
}

// A running job may overtake a copy, which is then made by a later pass.
void Push::count(const CopyReport& report) {
  const bool is_overtaken = pair_.owner.is_running && report.problems.count > 0 &&
                            std::ranges::all_of(report.problems.first, [](const Error& error) {
                              return error.code == EAGAIN;
                            });
  pair_.defer_if(is_overtaken, true);
  pair_.count(is_overtaken || is_lenient_ ? CopyReport{report.copied, {}} : report);
}

void Push::mark(IndexEntry& entry, const Folder& folder) const {
  how_.mark(entry, folder);
  entry.set(IndexEntry::kRacy, pair_.owner.is_running && is_in_memory_);
  if (!entry.local.exists()) entry.first_round = round_;
  entry.round = round_;
}

// Gives the files that have to go whole after all.
Listing Push::update(Listing listing) {
  if (listing.empty()) return listing;
  std::set<const Entry*> whole;
  CopyReport done;
  const auto update_one = [&](const Folder& folder, Entry& file, Meter& meter) {
    const std::string source = folder.source_of(file);
    IndexEntry entry = pair_.entry_for(folder, file);
    const bool is_written = !entry.local.has_size_and_time_of(file.info);
    // New attributes make no new checkpoint of a file.
    const int64_t round = entry.round;
    mark(entry, folder);
    if (!is_written) entry.round = round;
    Updating how = how_.updating;
    if (how_.is_checkpoint(entry.name, file.info)) how.backdate = 0;
    const auto updated = is_written && order_.holds_back(source, file.info)
                             ? Updated::not_yet
                             : update_remote(pair_, entry, folder, file, how, meter);
    if (updated == Updated::done) how_.on_arrival(pair_.remote_path(entry));
    if (!updated || updated == Updated::not_yet) order_.missed(file.info);
    pair_.defer_if(updated == Updated::not_yet);
    const std::lock_guard lock(mutex_);
    if (updated == Updated::done) done.copied.add(file.info);
    if (updated == Updated::no) whole.insert(&file);
    // What the running job has removed meanwhile is no longer a result.
    if (!updated && look_at_local(source).value_or(FileInfo{})) done.problems.add(updated.error());
  };
  count(pair_.transport.metered(listing, [&](Meter& meter) {
    Pool pool(std::min(pair_.threads(listing), kMostUpdaters));
    for (auto& folder : listing.folders) {
      const size_t share = folder.entries.size() / 256 + 1;
      for (std::span files(folder.entries); !files.empty();
           files = files.subspan(std::min(share, files.size()))) {
        pool.submit([&, some = files.first(std::min(share, files.size()))] {
          for (auto& file : some) update_one(folder, file, meter);
        });
      }
    }
    pool.finish();
    return done;
  }));
  if (!whole.empty()) best_effort(pair_.index.load());
  return take_entries(listing,
                      [&](const Folder&, const Entry& entry) { return whole.contains(&entry); });
}

// If the remote directory was renamed meanwhile, some copies may have gone to another of its name.
void Push::check_arrivals() {
  const auto there = pair_.check_remote();
  if (there) return;
  pair_.count_problem(there.error());
  best_effort(pair_.index.load());
  pair_.index.for_each("", [&](IndexEntry entry) {
    if (entry.round != round_ || !entry.path.empty() || entry.name.empty()) return;
    entry.local.modified = entry.local.changed = 0;
    pair_.index.put(entry.set(IndexEntry::kSummed, false));
  });
}

void Push::copy(Listing listing, Commit commit) {
  if (listing.empty()) return;
  if (const auto there = pair_.check_remote(); !there) return pair_.count_problem(there.error());
  CopyOptions options = how_.options;
  options.threads = pair_.threads(listing);
  options.source_root = pair_.local;
  options.access = Access::force;
  options.frugal = true;
  options.suffix = pair_.owner.suffix;
  options.backdate = commit ? 0 : how_.updating.backdate;
  options.order = commit ? nullptr : &order_;
  options.commit = std::move(commit);
  options.on_clash = std::bind_front(&Push::place, this);
  options.on_copied = [this, is_backdated = options.backdate != 0](const Copied& copied) {
    enter_file(copied, is_backdated);
  };
  options.on_directory = std::bind_front(&Push::enter_directory, this);
  if (pair_.owner.is_running) {
    options.sums = true;
    options.must_be_still = [this](const Folder& folder, const Entry& entry) {
      return how_.is_checkpoint(pair_.name_of(folder.known_path(entry)), entry.info);
    };
    options.on_open_source = [this](const Folder& folder, const Entry& file,
                                    const BlockSums& sums) {
      IndexEntry entry = pair_.entry_for(folder, file);
      forget_block_sums(pair_, entry);
      entry.local = Stamp::of(file.info);
      store_block_sums(pair_, entry, sums);
      const std::lock_guard lock(mutex_);
      open_.insert(folder.destination_of(file));
    };
    // Once the job has ended, a copy that a crash leaves unentered is known by its local file.
    options.on_written = [this](const Folder& folder, const Entry& file, const FileInfo& written) {
      IndexEntry intent = pair_.entry_for(folder, file);
      intent.next_size = written.size;
      intent.next_modified = written.modified;
      pair_.index.put(intent);
      best_effort(pair_.index.flush());
    };
  }
  count(pair_.transport.send(std::move(listing), std::move(options)));
  check_arrivals();
}

Result<std::string> Push::place(const Arrival& arrival) {
  const IndexEntry base = pair_.entry_for(arrival.folder, arrival.entry);
  if (pair_.rule.is_exclusive && base.path.empty() && base.local.exists() &&
      base.local.identity != 0 && base.local.identity != Stamp::identity_of(arrival.entry.info)) {
    return Failure(Error{
        text("cannot replace {}, which has yet to be renamed", pair_.remote_path(base)), EAGAIN});
  }
  Placing placing = how_.placing(arrival.folder, base.name, arrival.entry.info);
  placing.name = base.name;
  placing.gives_way = placing.gives_way || (pair_.rule.deletes && is_bytecode(base.name));
  return placer_.place(arrival, placing);
}

bool Push::was_moved_remotely(const IndexEntry& base) {
  const std::lock_guard lock(mutex_);
  if (!remote_times_) {
    std::map<uint64_t, int64_t>& times = remote_times_.emplace();
    const auto look = [&](const Found& found) {
      const std::string_view name = path_below(pair_.remote, found.source).value_or("");
      if (is_kept_name(pair_, name) || pair_.index.find(name).has(IndexEntry::kPassthrough))
        return Choice::leave;
      if (found.info.is_directory()) return Choice::look_inside;
      if (!found.info.has_other_names) times[Stamp::identity_of(found.info)] = found.info.modified;
      return Choice::leave;
    };
    list_routes({{pair_.remote, "/"}}, look, 1);
  }
  const auto found = remote_times_->find(base.remote.identity);
  return found != remote_times_->end() && found->second == base.remote.modified;
}

void Push::enter_file(const Copied& copied, bool is_backdated) {
  const auto& [folder, file, written, given_name, directory, was_read] = copied;
  const std::string destination = folder.destination_of(file);
  const IndexEntry base = pair_.entry_for(folder, file);
  const Landing landing = placer_.take_landing(destination);
  const std::string& own_name = folder.name_for(file);
  const std::string path = !landing.behind_link.empty()
                               ? landing.behind_link
                               : join_path(directory, given_name.empty() ? own_name : given_name);
  const bool is_mounted = pair_.transport.is_mounted(destination);
  if (pair_.rule.is_exclusive && base.path.empty() && base.remote.exists() && !landing.was_taken &&
      !given_name.empty() && base.remote.modified != written.modified && was_moved_remotely(base))
    pair_.note_conflict(base);
  if (given_name.empty()) NameLock::clear_own(destination, pair_.owner.token);

  IndexEntry entry = base;
  mark(entry, folder);
  entry = {.name = base.name,
           .path = base.path,
           .local = Stamp::of(file.info),
           .remote = {.size = written.size, .modified = written.modified, .mode = written.mode},
           .sum = file.sum,
           .flags = entry.flags & IndexEntry::kLasting,
           .round = entry.round,
           .first_round = entry.first_round};
  pair_.set_remote_path(entry, path);
  // Only what may be changed or removed later needs its whole stamp.
  if (is_mounted && (pair_.owner.is_running || !landing.behind_link.empty())) {
    const auto there = fresh_info_of(path, Links::keep);
    if (there && (entry.remote.has_size_and_time_of(*there) || !landing.behind_link.empty()))
      entry.remote = Stamp::of(*there);
    if (there && there->has_other_names) entry.remote.changed = 0;
  }
  if (const auto local = pair_.owner.is_running
                             ? open_file(folder.source_of(file), O_RDONLY | O_NOFOLLOW | O_NONBLOCK)
                             : fail("ended"))
    entry.rights = rights_of(*local, file.info);
  const bool is_open =
      (!is_mounted && pair_.owner.is_running && is_being_written(folder.source_of(file))) || [&] {
        const std::lock_guard lock(mutex_);
        return open_.erase(destination) > 0;
      }();
  entry.set(IndexEntry::kOpen, is_open)
      .set(IndexEntry::kSummed,
           pair_.owner.is_running && was_read && !given_name.empty() && file.info.is_regular())
      .set(IndexEntry::kBackdated, is_backdated && !given_name.empty() && file.info.is_regular())
      .set(IndexEntry::kUnseen, landing.over_unseen)
      .set(IndexEntry::kBeside, landing.behind_link.empty() && path != destination);
  // A file that was there already is not ours to remove.
  if (given_name.empty() && !base.remote.exists() && !pair_.rule.deletes)
    entry.set(IndexEntry::kDisposable, false);
  pair_.index.put(entry);
  if (file.info.size >= kMebibyte) best_effort(pair_.index.flush());
  how_.on_arrival(path);
}

void Push::enter_directory(const Folder* folder, const std::string& path, bool is_new) {
  const bool is_listed = folder != nullptr && folder->info;
  const auto below = path_below(pair_.remote, path);
  // A directory that was made only to hold others has its owner's rights, until it is sent itself.
  const std::string source =
      is_listed ? folder->known_directory() : pair_.local_path(below.value_or(""));
  const auto info = is_listed ? folder->info : look_at_local(source).value_or(std::nullopt);
  if (!is_listed && (!is_new || !below || !info || !info->is_directory())) return;
  const std::string& destination = is_listed ? folder->destination : path;
  IndexEntry entry = pair_.entry_for(pair_.name_of(source), destination);
  const bool is_ours = is_new || entry.local.is_directory();
  if (entry.path.empty() && !entry.name.empty() &&
      ((pair_.rule.is_exclusive && !is_ours) || (pair_.rule.fails_on_both && path != destination)))
    pair_.note_conflict(entry);
  mark(entry, is_listed ? *folder : Folder{});
  entry.flags &= (IndexEntry::kLasting & ~IndexEntry::kRacy) | IndexEntry::kFinal;
  entry.local = Stamp::of(*info);
  if (!is_listed) entry.local.mode |= S_IRWXU;
  entry.remote = {.mode = entry.local.mode};
  if (pair_.rule.deletes || !is_new) entry.remote = Stamp::of(info_of(path).value_or(*info));
  pair_.set_remote_path(entry, path);
  pair_.index.put(entry.set(IndexEntry::kBeside, path != destination));
}

}  // namespace stagehand
