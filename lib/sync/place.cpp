#include "sync/place.hpp"

#include <unistd.h>

#include <algorithm>

#include "copy/checksum.hpp"
#include "copy/contents.hpp"
#include "copy/file_copy.hpp"
#include "sync/keep.hpp"
#include "sync/scan.hpp"
#include "sys/file_time.hpp"
#include "sys/path.hpp"
#include "sys/units.hpp"

namespace stagehand {
namespace {

constexpr std::string_view kWrittenMeanwhile = "was written by something else while the job ran";

Result<std::optional<FileInfo>> first_look(const Arrival& arrival) {
  return arrival.occupant ? arrival.occupant : if_present(arrival.directory.info(arrival.name));
}

bool holds_the_same(const Arrival& arrival, const std::string& name) {
  const auto source = Dir::open(arrival.folder.source);
  // The local file is the cheaper one to read, while it has not changed.
  const bool current =
      source && !arrival.entry.info.is_link() &&
      source->info(arrival.entry.name).value_or(FileInfo{}).changed == arrival.entry.info.changed;
  return current ? same_contents(*source, arrival.entry.name, arrival.directory, name)
                 : same_contents(arrival.holder, arrival.temporary, arrival.directory, name);
}

Result<Fd> open_local(const Arrival& arrival) {
  return open_file(arrival.folder.source_of(arrival.entry), O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
}

size_t version_hash(const std::string& path, uint64_t size, int64_t modified) {
  return std::hash<std::string>()(text("{} {} {}", size, modified, path));
}

}  // namespace

Result<std::string> Placer::place(const Arrival& arrival, const Placing& placing) {
  const std::string destination = arrival.folder.destination_of(arrival.entry);
  const IndexEntry base = pair_.entry_for(placing.name, destination);
  const FileInfo there = TRY(first_look(arrival)).value_or(FileInfo{});
  // A crash in Dir::rename_new may have left the name as a link to this very copy.
  if (there.is_link() &&
      base_name(arrival.directory.read_link(arrival.name).value_or("")) == arrival.temporary)
    return arrival.holder.rename(arrival.temporary, arrival.directory, arrival.name).map([&] {
      return arrival.name;
    });
  const bool follows = !pair_.rule_for(base).deletes && there.is_link() &&
                       arrival.entry.info.is_regular() && !base.remote.has_size_and_time_of(there);
  Landing landing{.was_taken = true};
  auto name = follows ? through_link(arrival, placing, base, landing)
                      : place_at(arrival, placing, base, false, landing);
  const std::lock_guard lock(mutex_);
  if (name) landings_[destination] = std::move(landing);
  return name;
}

Landing Placer::take_landing(const std::string& destination) {
  const std::lock_guard lock(mutex_);
  auto found = landings_.extract(destination);
  return found ? std::move(found.mapped()) : Landing{};
}

// Unstaged, the job would have written to the file that the link names.
Result<std::string> Placer::through_link(const Arrival& arrival, const Placing& placing,
                                         const IndexEntry& base, Landing& landing) {
  std::string path = arrival.directory.path_of(arrival.name);
  for (int hops = 0; info_of(path, Links::keep).value_or(FileInfo{}).is_link(); ++hops) {
    if (hops == 40) return land_beside(arrival, base, "is a loop of links");
    path = join_path(parent_path(path), TRY(read_link(path)));
  }
  const auto directory = real_path(std::string(parent_path(path))).and_then(Dir::open);
  const std::string name(base_name(path));
  if (!directory || !directory->info(name).value_or(arrival.written).is_regular() ||
      faccessat(directory->fd(), ".", W_OK, 0) != 0) {
    return land_beside(arrival, base, "is a link to where it cannot be written");
  }

  // The link's target may be on another file system, so it takes a copy of its own.
  const CopyOptions options{.token = pair_.owner.token, .access = Access::force};
  Meter meter;
  const FileCopier copier(options, meter);
  const Folder folder{
      .source = arrival.folder.source, .destination = directory->path(), .new_name = name};
  Entry entry = arrival.entry;
  const std::string temporary = copier.temporary_name(path);
  best_effort(directory->remove_file(temporary));
  const FileInfo written =
      TRY(copier.write(TRY(Dir::open(folder.source)), folder, entry, *directory, temporary,
                       Fsync::now, denied_beside(directory->info(name)), directory->path_of(name)));
  const std::string real = directory->path_of(name);
  auto landed =
      place_at({*directory, temporary, *directory, name, folder, entry, written}, placing,
               base.landed.empty() ? pair_.entry_for(base.name, real) : base, true, landing);
  best_effort(directory->remove_file(temporary));
  if (!landed) return landed;
  TRY(directory->sync());
  landing.behind_link = directory->path_of(landed->empty() ? name : *landed);
  if (!landed->empty())
    pair_.note(text("{} is a link, so the result is in {}", arrival.directory.path_of(arrival.name),
                    landing.behind_link));
  return "";
}

Result<std::string> Placer::place_at(const Arrival& arrival, const Placing& placing,
                                     const IndexEntry& base, bool is_behind_link,
                                     Landing& landing) {
  const std::string path = arrival.directory.path_of(arrival.name);
  const IndexEntry known = base.has(IndexEntry::kBeside) ? base.forgotten() : base;
  Rule rule = pair_.rule_now(base);
  Change remote = Change::unknown;
  bool is_equal = false;
  const auto compare = [&](const Result<std::optional<FileInfo>>& there) {
    remote = remote_change(known, path, there);
    if (remote == Change::created && is_other_input(normal_path(path), **there))
      remote = Change::same;
    const bool may_keep = is_behind_link || rule.keeps_older || placing.is_interrupted ||
                          known.has(IndexEntry::kImplied);
    is_equal = (remote != Change::same || may_keep) && holds_the_same(arrival, arrival.name);
  };
  // Comparing may take long, so it comes before the lock. It is repeated only after a change.
  const auto compared = TRY(first_look(arrival));
  compare(compared);
  std::optional<NameLock> lock(std::in_place, arrival.directory, arrival.name, pair_.owner.token);
  const auto there = TRY(if_present(arrival.directory.fresh_info(arrival.name)));
  if (!there) {
    if (arrival.holder.rename_new(arrival.temporary, arrival.directory, arrival.name))
      return arrival.name;
    lock.reset();
    if (rule.fails_on_both) pair_.note_conflict(base);
    return land_beside(arrival, base, kWrittenMeanwhile);
  }
  if (!compared || !there->same_file(*compared) || !there->same_version(*compared)) compare(there);
  if (remote == Change::unknown) return cannot("read", path, EIO);

  const bool is_known =
      remote == Change::same || remote == Change::mode || remote == Change::touched;
  // Only a copy of this very version has its time too: the crash came before its entry.
  const bool has_arrived = is_equal && there->modified == arrival.written.modified;
  if (has_arrived) remote = Change::same;
  // A file that this run has staged or sent, and that differs now, has changed since, whatever its
  // times say.
  if (!is_known && !has_arrived && !known.remote.exists() &&
      is_older(*lock, *there, arrival.written))
    remote = Change::older;
  // The job may have meant to replace the link, and not the file behind it. And a file that no
  // option staged may be an earlier job's result.
  const bool is_input = known.round == 0;
  if (is_known && is_input && (is_behind_link || known.has(IndexEntry::kImplied)))
    remote = Change::older;

  rule.replaces = placing.may_replace;
  const Decision decision = reconcile(Change::changed, remote, rule);
  const bool is_slurms = std::ranges::any_of(pair_.owner.logs, [&](const std::string& log) {
    return info_of(log).value_or(FileInfo{}).same_file(*there);
  });
  const bool is_file = there->is_regular() || there->is_link();
  std::string_view obstacle;
  if (decision.action == Action::keep_both) obstacle = kWrittenMeanwhile;
  if (placing.is_interrupted && !known.has(IndexEntry::kOpen | IndexEntry::kSavedFile))
    obstacle = "is older than a file that the job left unfinished";
  if (!is_file) obstacle = "is not a file";
  if (is_slurms) obstacle = "is Slurm's own output file";
  if (!obstacle.empty()) {
    lock.reset();
    if ((is_equal && !(decision.is_conflict && rule.is_exclusive)) ||
        (placing.gives_way && is_file))
      return "";
    if (decision.is_conflict || (rule.fails_on_both && !placing.is_interrupted))
      pair_.note_conflict(base);
    if (is_file && !is_slurms)
      TRY(keep_rights(arrival, *there, is_known ? &known : nullptr, remote));
    return land_beside(arrival, base, obstacle);
  }

  landing.over_unseen = !is_known || known.has(IndexEntry::kUnseen);
  TRY(keep_rights(arrival, *there, landing.over_unseen ? nullptr : &known, remote));
  if (decision.action == Action::send_keeping_older && !is_equal)
    TRY(keep_older(pair_, arrival.directory, arrival.name));
  if (!lock->is_held()) {
    lock.reset();
    return land_beside(arrival, base, "is being written by another job");
  }
  TRY(arrival.holder.rename(arrival.temporary, arrival.directory, arrival.name));
  return arrival.name;
}

// Whether the file is from before the job, by its server's clock.
bool Placer::is_older(const NameLock& lock, const FileInfo& there, const FileInfo& just_written) {
  const std::lock_guard guard(mutex_);
  const auto [skew, is_new] = skews_.try_emplace(just_written.device);
  if (is_new) skew->second = lock.skew(just_written);
  // Keeping a file gives it a second name, which changes its ctime.
  return (there.has_other_names
              ? std::min(there.modified, last_change(there))
              : last_change(there)) <= pair_.owner.started + skew->second - tick_of(there.changed);
}

// Whether the job was given this version under another name.
bool Placer::is_other_input(const std::string& path, const FileInfo& there) {
  if (pair_.rule.deletes) return false;
  const std::lock_guard lock(mutex_);
  if (!inputs_) {
    std::vector<size_t> versions;
    pair_.index.for_each("", [&](const IndexEntry& entry) {
      if (entry.round == 0 && entry.remote.exists() && !entry.has(IndexEntry::kImplied))
        versions.push_back(
            version_hash(pair_.remote_path(entry), entry.remote.size, entry.remote.modified));
    });
    std::ranges::sort(versions);
    inputs_ = std::move(versions);
  }
  return std::ranges::binary_search(*inputs_, version_hash(path, there.size, there.modified));
}

// Unstaged, the job would have written into the older file, whose mode it changes only on purpose.
// `seen` is the entry of a file that the job knew.
Result<> Placer::keep_rights(const Arrival& arrival, const FileInfo& there, const IndexEntry* seen,
                             Change remote) {
  const FileInfo& source = arrival.entry.info;
  if (!there.is_regular() || !arrival.written.is_regular()) return {};
  const bool is_plain = has_plain_mode(source, {pair_.owner.umask});
  mode_t mode = source.permissions() | arrival.folder.granted;
  if (seen == nullptr) {
    // The job may close a file that it never saw, or make a program of it, but not open it to
    // others.
    const mode_t allowed = there.permissions() | (mode & (there.mode & 0444U) >> 2U);
    mode = is_plain ? allowed : allowed & mode;
  } else if (seen->local.mode == source.mode) {
    mode = there.permissions();
  }
  const auto file = open_local(arrival);
  const std::string acl = file ? acl_of(file->get()) : "";
  FileInfo older = there;
  const bool takes_local =
      seen != nullptr && file && has_new_rights(*seen, rights_of(*file, source), remote);
  if (takes_local && source.group != getegid()) older.group = source.group;
  return inherit_rights(arrival.holder.path_of(arrival.temporary), arrival.written,
                        arrival.directory.path_of(arrival.name), older, mode,
                        takes_local ? acl : "",
                        file && acl.empty() && is_plain ? &first_acls_ : nullptr);
}

Result<std::string> Placer::land_beside(const Arrival& arrival, const IndexEntry& base,
                                        std::string_view reason) {
  // Many results may want one name, and none should have to read all the others.
  const uint64_t start = std::min<uint64_t>(arrival.written.size, kMebibyte);
  const uint64_t sum =
      open_local(arrival)
          .and_then([&](const Fd& file) { return checksum_of(file.get(), arrival.name, 0, start); })
          .value_or(0);
  const std::lock_guard one_at_a_time(landing_mutex_);
  for (int attempt = 1;; ++attempt) {
    std::string name = with_suffix(arrival.name, pair_.owner.suffix, attempt);
    const std::string path = arrival.directory.path_of(name);
    if (const auto other = landed_.find(path); other != landed_.end() && other->second != sum)
      continue;
    const auto placed = arrival.holder.rename_new(arrival.temporary, arrival.directory, name);
    if (!placed && placed.error().code != EEXIST) return Failure(placed.error());
    if (!placed) {
      const bool is_ours =
          base.round != 0 && !pair_.rule.keeps_older &&
          remote_change(base, path, look_at_remote(path), Depth::stamps) == Change::same;
      if (!is_ours && !holds_the_same(arrival, name)) continue;
      TRY(arrival.holder.rename(arrival.temporary, arrival.directory, name));
    }
    landed_[path] = sum;
    pair_.note(text("{}{} {}, so it is kept; this job's version is {}",
                    pair_.rule.keeps_first ? "warning: " : "",
                    arrival.directory.path_of(arrival.name), reason, path));
    return name;
  }
}

}  // namespace stagehand
