#include "stage/results/clash.hpp"

#include <unistd.h>

#include <algorithm>

#include "copy/checksum.hpp"
#include "copy/contents.hpp"
#include "copy/file_copy.hpp"
#include "sync/name_lock.hpp"
#include "sys/path.hpp"
#include "sys/units.hpp"

namespace stagehand {
namespace {

constexpr size_t kNotesKept = 10;
constexpr size_t kLongestName = 255;
constexpr int64_t kClockTick = 10'000'000;

std::string with_suffix(const std::string& name, std::string suffix, int attempt) {
  if (attempt > 1) suffix += text(".{}", attempt);
  return name.substr(0, kLongestName - std::min(suffix.size(), kLongestName / 2)) + suffix;
}

Result<FileInfo> first_look(const Arrival& arrival) {
  return arrival.occupant ? *arrival.occupant : arrival.directory.info(arrival.name);
}

bool holds_the_same(const Arrival& arrival, const std::string& name) {
  const auto source = Dir::open(arrival.folder.source);
  // The copy in scratch is the cheaper one to read, while it has not changed.
  const bool current =
      source && !arrival.entry.info.is_link() &&
      source->info(arrival.entry.name).value_or(FileInfo{}).changed == arrival.entry.info.changed;
  return current ? same_contents(*source, arrival.entry.name, arrival.directory, name)
                 : same_contents(arrival.holder, arrival.temporary, arrival.directory, name);
}

}  // namespace

Resolution resolve(const Occupant& occupant) {
  if (occupant.untouchable || occupant.against_interrupted) return Resolution::land_beside;
  if (occupant.ours) return Resolution::replace;
  if (occupant.newer && !occupant.seen) return Resolution::land_beside;
  if (occupant.may_replace) return Resolution::replace;
  // The job may have meant to replace the link, and not the file behind it.
  return occupant.seen && !occupant.behind_link && !occupant.unasked ? Resolution::replace
                                                                     : Resolution::move_older_away;
}

std::string ClashSettler::name_in_scratch(const Arrival& arrival) const {
  return std::string(path_below(scratch_, arrival.folder.known_path(arrival.entry)).value_or(""));
}

bool ClashSettler::is_ours(const Arrival& arrival, const std::string& name,
                           const FileInfo& there) const {
  return manifest_.knows(
      fact::wrote(name_in_scratch(arrival), join_path(arrival.folder.destination, name), there));
}

Result<std::string> ClashSettler::settle(const Arrival& arrival, ClashRules rules) {
  const auto there = first_look(arrival);
  if (there && there->is_link() && arrival.entry.info.is_regular() &&
      !manifest_.knows(fact::read(normal_path(arrival.directory.path_of(arrival.name)), *there)) &&
      !is_ours(arrival, arrival.name, *there)) {
    return through_link(arrival, rules);
  }
  return settle_at(arrival, rules);
}

// Unstaged, the job would have written to the file that the link names.
Result<std::string> ClashSettler::through_link(const Arrival& arrival, ClashRules rules) {
  std::string path = arrival.directory.path_of(arrival.name);
  for (int hops = 0; info_of(path, Links::keep).value_or(FileInfo{}).is_link(); ++hops) {
    if (hops == 40) return land_beside(arrival, "is a loop of links");
    const Dir holder = TRY(Dir::open(std::string(parent_path(path))));
    path = join_path(holder.path(), TRY(holder.read_link(std::string(base_name(path)))));
  }
  const auto directory = real_path(std::string(parent_path(path))).and_then(Dir::open);
  const std::string name(base_name(path));
  if (!directory || !directory->info(name).value_or(arrival.written).is_regular() ||
      faccessat(directory->fd(), ".", W_OK, 0) != 0) {
    return land_beside(arrival, "is a link to where it cannot be written");
  }
  // That may be on another file system, so it takes a copy of its own.
  const CopyOptions options{.token = workspace_.token(), .access = Access::force};
  Meter meter;
  const FileCopier copier(options, meter);
  const Folder folder{.source = arrival.folder.source,
                      .destination = directory->path(),
                      .new_name = name,
                      .alias = arrival.folder.alias,
                      .alias_is_file = arrival.folder.alias_is_file};
  Entry entry = arrival.entry;
  const std::string temporary = copier.temporary_name(path);
  best_effort(directory->remove_file(temporary));
  const FileInfo written = TRY(copier.write(TRY(Dir::open(folder.source)), folder, entry,
                                            *directory, temporary, Fsync::now));
  rules.behind_link = true;
  auto landed = settle_at({*directory, temporary, *directory, name, folder, entry, written}, rules);
  best_effort(directory->remove_file(temporary));
  if (!landed) return landed;
  TRY(directory->sync());
  if (!landed->empty())
    note(text("{} is a link, so the result is in {}", arrival.directory.path_of(arrival.name),
              directory->path_of(*landed)));
  return "";
}

Result<std::string> ClashSettler::settle_at(const Arrival& arrival, ClashRules rules) {
  const std::string path = normal_path(arrival.directory.path_of(arrival.name));
  // Comparing may take long, so it comes before the lock.
  const FileInfo compared = first_look(arrival).value_or(FileInfo{});
  const bool known =
      is_ours(arrival, arrival.name, compared) || manifest_.knows(fact::read(path, compared));
  const bool was_equal = (!known || rules.behind_link) && holds_the_same(arrival, arrival.name);
  std::optional<NameLock> lock(std::in_place, arrival.directory, arrival.name, workspace_.token());
  const auto there = arrival.directory.fresh_info(arrival.name);
  if (!there && there.error().code == ENOENT) {
    if (arrival.holder.rename_new(arrival.temporary, arrival.directory, arrival.name))
      return arrival.name;
    lock.reset();
    return land_beside(arrival, "was written by something else while the job ran");
  }
  if (!there) return Failure(there.error());

  const bool is_newer = there->changed >= start_by_server(*lock, arrival.written) - kClockTick &&
                        !manifest_.knows(fact::older(path, *there));
  const bool slurms = is_slurms(*there);
  const bool is_own = is_ours(arrival, arrival.name, *there);
  const Occupant occupant{
      .untouchable = slurms || !(there->is_regular() || there->is_link()),
      .ours = is_own,
      .seen = was_seen(arrival, *there, is_newer && !is_own),
      .newer = is_newer,
      .behind_link = rules.behind_link,
      .may_replace = rules.may_replace,
      .unasked = manifest_.knows(fact::unasked(name_in_scratch(arrival))),
      .against_interrupted =
          manifest_.knows(fact::cut_off(name_in_scratch(arrival), arrival.entry.info)) &&
          !manifest_.knows(fact::companion(name_in_scratch(arrival)))};
  Resolution resolution = resolve(occupant);
  const bool same_version = there->same_file(compared) && there->changed == compared.changed;
  if (resolution == Resolution::land_beside) lock.reset();
  // Another job may have delivered its own since the comparison.
  if (same_version ? was_equal : !lock && holds_the_same(arrival, arrival.name)) {
    if (resolution == Resolution::land_beside) return "";
    resolution = Resolution::replace;  // for its mode and time
  }
  if (resolution == Resolution::land_beside) {
    // Another node has changed an input of which this one has only the untouched copy.
    if (workspace_.context.nodes && !occupant.untouchable &&
        manifest_.knows(fact::staged(name_in_scratch(arrival), arrival.entry.info)))
      return "";
    if (slurms) return land_beside(arrival, "is Slurm's own output file");
    if (occupant.untouchable) return land_beside(arrival, "is not a file");
    if (occupant.against_interrupted)
      return land_beside(arrival, "is older than a file that the job left unfinished");
    return land_beside(arrival, "was written by something else while the job ran");
  }
  const Fact unseen = fact::unseen(name_in_scratch(arrival));
  if (!occupant.seen && !occupant.ours) manifest_.add(unseen);
  TRY(keep_rights(arrival, *there, occupant.seen || (occupant.ours && !manifest_.knows(unseen))));
  if (resolution == Resolution::move_older_away) {
    manifest_.add(fact::older(path, *there));
    best_effort(manifest_.flush());
    TRY(move_older_away(arrival));
  }
  if (!lock->is_held()) {
    lock.reset();
    return land_beside(arrival, "is being written by another job");
  }
  TRY(replace(arrival, arrival.name));
  return arrival.name;
}

// The server's clock at the job's start.
int64_t ClashSettler::start_by_server(const NameLock& lock, const FileInfo& just_written) {
  const std::lock_guard guard(mutex_);
  const auto [skew, is_new] = skews_.try_emplace(just_written.device);
  if (is_new) skew->second = lock.skew(just_written);
  return workspace_.context.started + skew->second;
}

bool ClashSettler::is_slurms(const FileInfo& there) const {
  return std::ranges::any_of(workspace_.context.slurm_files, [&](const std::string& file) {
    return info_of(file).value_or(FileInfo{}).same_file(there);
  });
}

// A change may keep the size and the time, but not the ctime. A new time need be no change.
bool ClashSettler::was_seen(const Arrival& arrival, const FileInfo& there, bool is_newer) const {
  const std::string path = normal_path(arrival.directory.path_of(arrival.name));
  if (manifest_.knows(fact::shared(name_in_scratch(arrival), there))) return true;
  const auto staged = baselines_.latest_whole(name_in_scratch(arrival));
  if (!is_newer || !there.is_regular() || !staged || staged->twin != key_of(path) ||
      staged->size != there.size || staged->inode == 0)
    return manifest_.knows(fact::read(path, there));
  const auto file = arrival.directory.open_file(arrival.name, O_RDONLY | O_NONBLOCK);
  return file && checksum_of(file->get(), path, 0, there.size) == staged->sum;
}

// Unstaged, the job would have written into the older file, whose mode it changes only on purpose.
Result<> ClashSettler::keep_rights(const Arrival& arrival, const FileInfo& there,
                                   bool job_knew_it) {
  const FileInfo& source = arrival.entry.info;
  if (!there.is_regular() || !arrival.written.is_regular()) return {};
  mode_t mode = source.permissions() | arrival.folder.granted;
  // It may close a file that it never saw, or make a program of it, but not open it to others.
  if (!job_knew_it) {
    const mode_t allowed = there.permissions() | (mode & (there.mode & 0444U) >> 2U);
    mode = has_plain_mode(source, {workspace_.context.umask}) ? allowed : allowed & mode;
  }
  const auto file =
      open_file(arrival.folder.source_of(arrival.entry), O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  const std::string acl = file ? acl_of(file->get()) : "";
  FileInfo older = there;
  if (job_knew_it && source.group != getegid()) older.group = source.group;
  return inherit_rights(
      arrival.holder.path_of(arrival.temporary), arrival.written,
      arrival.directory.path_of(arrival.name), older, mode, job_knew_it ? acl : "",
      file && acl.empty() && has_plain_mode(source, {workspace_.context.umask}) ? &first_acls_
                                                                                : nullptr);
}

Result<> ClashSettler::replace(const Arrival& arrival, const std::string& name) {
  // Entered first, so that after a crash the file is still known as ours.
  manifest_.add(fact::wrote(name_in_scratch(arrival), join_path(arrival.folder.destination, name),
                            arrival.written));
  best_effort(manifest_.flush());
  return arrival.holder.rename(arrival.temporary, arrival.directory, name);
}

Result<std::string> ClashSettler::land_beside(const Arrival& arrival, std::string_view reason) {
  // Many results may want one name, and none should have to read all the others.
  const auto file =
      open_file(arrival.folder.source_of(arrival.entry), O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  const uint64_t sum = file ? checksum_of(file->get(), arrival.name, 0,
                                          std::min<uint64_t>(arrival.written.size, kMebibyte))
                                  .value_or(0)
                            : 0;
  const std::lock_guard one_at_a_time(landing_);
  for (int attempt = 1;; ++attempt) {
    std::string name = with_suffix(arrival.name, workspace_.context.suffix(), attempt);
    const auto other = landed_.find(arrival.directory.path_of(name));
    if (other != landed_.end() && other->second != sum) continue;
    const auto placed = arrival.holder.rename_new(arrival.temporary, arrival.directory, name);
    if (!placed && placed.error().code != EEXIST) return Failure(placed.error());
    if (!placed) {
      const bool ours =
          is_ours(arrival, name, arrival.directory.fresh_info(name).value_or(FileInfo{}));
      if (!ours && !holds_the_same(arrival, name)) continue;
      TRY(replace(arrival, name));
    }
    landed_[arrival.directory.path_of(name)] = sum;
    note(text("{} {}, so it is kept; this job's version is {}",
              arrival.directory.path_of(arrival.name), reason, arrival.directory.path_of(name)));
    return name;
  }
}

Result<> ClashSettler::move_older_away(const Arrival& arrival) {
  const Context& context = workspace_.context;
  const std::string& here = arrival.directory.path();
  const std::string folder = "replaced-" + context.job;
  const auto move_to = [&](const std::string& path) -> Result<> {
    const Dir keep = TRY(Dir::make(path));
    for (int attempt = 1;; ++attempt) {
      std::string name = attempt == 1 ? arrival.name : with_suffix(arrival.name, "", attempt);
      // A second name first, where that is possible, so that the first never stands empty.
      Result<> kept;
      if (linkat(arrival.directory.fd(), arrival.name.c_str(), keep.fd(), name.c_str(), 0) != 0) {
        kept = arrival.directory.rename_new(arrival.name, keep, name);
      }
      if (!kept && kept.error().code != EEXIST) return kept;
      // An interrupted try may have made the second name already.
      const FileInfo older = arrival.directory.info(arrival.name).value_or(FileInfo{});
      if (!kept && !keep.info(name).value_or(arrival.written).same_file(older)) continue;
      note(text("the older {} is now {}", arrival.directory.path_of(arrival.name),
                keep.path_of(name)));
      return keep.sync();
    }
  };
  // One folder in the origin holds them all, unless a link or a mount lies between.
  const auto below = path_below(context.origin, here);
  if (below && !leaves_directory(*below) &&
      info_of(context.origin).value_or(FileInfo{}).device == TRY(info_of(here)).device &&
      move_to(join_path(join_path(context.origin, folder), *below))) {
    return {};
  }
  return move_to(join_path(here, folder));
}

void ClashSettler::note_written(const Copied& copied) {
  if (copied.name.empty()) return;
  manifest_.add(
      fact::wrote(path_below(scratch_, copied.folder.known_path(copied.entry)).value_or(""),
                  join_path(copied.folder.destination, copied.name), copied.written));
}

void ClashSettler::note(std::string message) {
  const std::lock_guard lock(mutex_);
  if (++note_count_ <= kNotesKept) notes_.push_back(std::move(message));
}

Strings ClashSettler::notes() const {
  const std::lock_guard lock(mutex_);
  Strings all = notes_;
  if (note_count_ > kNotesKept) {
    all.push_back(text("and {} more like these; look in replaced-{}/, and for names that end in {}",
                       note_count_ - kNotesKept, workspace_.context.job,
                       workspace_.context.suffix()));
  }
  return all;
}

}  // namespace stagehand
