#include "stage/out/clash.hpp"

#include <unistd.h>

#include <algorithm>

#include "copy/contents.hpp"
#include "copy/file_copy.hpp"
#include "stage/name_lock.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

constexpr size_t kNotesKept = 10;
constexpr size_t kLongestName = 255;
constexpr int64_t kClockTick = 10'000'000;

std::string with_suffix(const std::string& name, std::string suffix, int attempt) {
  if (attempt > 1) suffix += text(".{}", attempt);
  return name.substr(0, kLongestName - std::min(suffix.size(), kLongestName / 2)) + suffix;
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
  if (occupant.untouchable) return Resolution::land_beside;
  if (occupant.ours) return Resolution::replace;
  if (occupant.newer && !occupant.seen) return Resolution::land_beside;
  if (occupant.may_replace) return Resolution::replace;
  // The job may have meant to replace the link, and not the file behind it.
  return occupant.seen && !occupant.behind_link ? Resolution::replace : Resolution::move_older_away;
}

std::string ClashSettler::name_in_scratch(const Arrival& arrival) const {
  return std::string(path_below(scratch_, arrival.folder.source_of(arrival.entry)).value_or(""));
}

bool ClashSettler::is_ours(const Arrival& arrival, const std::string& name,
                           const FileInfo& there) const {
  return manifest_.knows(
      fact::wrote(name_in_scratch(arrival), join_path(arrival.folder.destination, name), there));
}

Result<std::string> ClashSettler::settle(const Arrival& arrival, ClashRules rules) {
  const auto there = arrival.directory.fresh_info(arrival.name);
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
  Folder folder{arrival.folder.source, directory->path(), std::nullopt, name};
  Entry entry = arrival.entry;
  const std::string temporary = copier.temporary_name(path);
  best_effort(directory->remove_file(temporary));
  const FileInfo written = TRY(
      copier.write(TRY(Dir::open(folder.source)), folder, entry, *directory, temporary, Sync::now));
  rules.behind_link = true;
  auto landed = settle_at({*directory, temporary, *directory, name, folder, entry, written}, rules);
  best_effort(directory->remove_file(temporary));
  if (!landed) return landed;
  TRY(directory->sync());
  return "";
}

Result<std::string> ClashSettler::settle_at(const Arrival& arrival, ClashRules rules) {
  const Context& context = workspace_.context;
  const std::string path = normal_path(arrival.directory.path_of(arrival.name));
  // Comparing may take long, so it comes before the lock.
  const FileInfo compared = arrival.directory.fresh_info(arrival.name).value_or(FileInfo{});
  const bool known =
      is_ours(arrival, arrival.name, compared) || manifest_.knows(fact::read(path, compared));
  const bool was_equal = (!known || rules.behind_link) && holds_the_same(arrival, arrival.name);
  std::optional<NameLock> lock(std::in_place, arrival.directory, arrival.name, workspace_.token());
  const auto there = arrival.directory.fresh_info(arrival.name);
  if (!there && there.error().code == ENOENT) {
    if (arrival.holder.rename_new(arrival.temporary, arrival.directory, arrival.name))
      return arrival.name;
    return land_beside(arrival, "was written by something else while the job ran");
  }
  if (!there) return Failure(there.error());

  // The file server's clock at the job's start is its clock now, less the job's age by ours.
  const int64_t started = lock->server_time(arrival.written) - (wall_clock() - context.started);
  const bool is_slurms = std::ranges::any_of(context.slurm_files, [&](const std::string& file) {
    return info_of(file).value_or(FileInfo{}).same_file(*there);
  });
  const Occupant occupant{.untouchable = is_slurms || !(there->is_regular() || there->is_link()),
                          .ours = is_ours(arrival, arrival.name, *there),
                          .seen = manifest_.knows(fact::read(path, *there)),
                          .newer = there->changed >= started - kClockTick &&
                                   !manifest_.knows(fact::older(path, *there)),
                          .behind_link = rules.behind_link,
                          .may_replace = rules.may_replace};
  Resolution resolution = resolve(occupant);
  const bool same_version = there->same_file(compared) && there->changed == compared.changed;
  if (resolution == Resolution::land_beside) lock.reset();
  // Another job may have delivered its own since the comparison.
  if (same_version ? was_equal : !lock && holds_the_same(arrival, arrival.name)) {
    if (resolution == Resolution::land_beside) return "";
    resolution = Resolution::replace;  // for its mode and time
  }
  if (resolution == Resolution::land_beside) {
    if (is_slurms) return land_beside(arrival, "is Slurm's own output file");
    if (occupant.untouchable) return land_beside(arrival, "is not a file");
    return land_beside(arrival, "was written by something else while the job ran");
  }
  if (resolution == Resolution::move_older_away) {
    manifest_.add(fact::older(path, *there));
    best_effort(manifest_.flush());
    TRY(move_older_away(arrival));
  }
  if (!lock->is_held()) return land_beside(arrival, "is being written by another job");
  TRY(replace(arrival, arrival.name));
  return arrival.name;
}

Result<> ClashSettler::replace(const Arrival& arrival, const std::string& name) {
  // Entered first, so that after a crash the file is still known as ours.
  manifest_.add(fact::wrote(name_in_scratch(arrival), join_path(arrival.folder.destination, name),
                            arrival.written));
  best_effort(manifest_.flush());
  return arrival.holder.rename(arrival.temporary, arrival.directory, name);
}

Result<std::string> ClashSettler::land_beside(const Arrival& arrival, std::string_view reason) {
  for (int attempt = 1;; ++attempt) {
    std::string name = with_suffix(arrival.name, workspace_.context.suffix(), attempt);
    const auto placed = arrival.holder.rename_new(arrival.temporary, arrival.directory, name);
    if (!placed && placed.error().code != EEXIST) return Failure(placed.error());
    if (!placed) {
      const bool ours =
          is_ours(arrival, name, arrival.directory.fresh_info(name).value_or(FileInfo{}));
      if (!ours && !holds_the_same(arrival, name)) continue;
      TRY(replace(arrival, name));
    }
    note(text("{} {}, so it is kept; this job's is {}", arrival.directory.path_of(arrival.name),
              reason, arrival.directory.path_of(name)));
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
      fact::wrote(path_below(scratch_, copied.folder.source_of(copied.entry)).value_or(""),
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
