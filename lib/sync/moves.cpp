#include "sync/moves.hpp"

#include <unistd.h>

#include "copy/attributes.hpp"
#include "copy/pool.hpp"
#include "sync/keep.hpp"
#include "sync/scan.hpp"
#include "sync/update.hpp"
#include "sys/lease.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

enum class Way : uint8_t { rename, replace, link };

class Mover {
 public:
  Mover(Pair& pair, Moves& moves, RemoteDirectories& directories, const Moving& how)
      : pair_(pair), moves_(moves), directories_(directories), how_(how) {
    for (const auto& [name, info] : moves.targets) target_of_[Stamp::identity_of(info)] = name;
  }

  Result<> run() {
    for (const auto& [name, info] : moves_.targets) TRY(send_earlier_changes(name, info));
    for (const auto& [name, info] : moves_.targets) {
      TRY(settle(std::string(parent_path(name))));
      if (info.is_directory() || get(name).remote.exists()) TRY(settle(name));
    }
    for (const auto& name : moves_.replaced) {
      const auto info = TRY(look_at_local(pair_.local_path(name)));
      if (info && (info->is_directory() || get(name).local.is_directory())) TRY(settle(name));
    }
    return move_the_rest();
  }

  [[nodiscard]] bool has_moved_directory() const { return has_moved_directory_; }

  Result<> enter_if_made(const IndexEntry& intent) {
    const auto is_moved = [&](const std::optional<FileInfo>& info) {
      return info && Stamp::identity_of(*info) == intent.remote.identity;
    };
    const auto after = TRY(look_at_remote(join_path(pair_.remote, intent.name)));
    if (!is_moved(after)) {
      store({intent.forgotten()});
      return {};
    }
    // On NFS, a rename that replaces nothing is a link and an unlink.
    const std::string from = join_path(pair_.remote, intent.landed);
    if (!intent.has(IndexEntry::kLinking) && is_moved(TRY(look_at_remote(from))))
      unlink(from.c_str());
    return enter(intent, after);
  }

 private:
  // A program gives a file its name when it has finished it, so the rest of it goes first. So does
  // a new mode, which may be all that keeps it private in its new place.
  Result<> send_earlier_changes(const std::string& name, const FileInfo& info) {
    IndexEntry source = get(moves_.sources.find(Stamp::identity_of(info))->second);
    const bool is_written =
        !source.local.has_size_and_time_of(info) || source.has(IndexEntry::kOpen);
    if (!info.is_regular() || source.has(IndexEntry::kPassthrough) ||
        (!is_written && source.local.mode == info.mode) || !may_move(source, name, info))
      return {};
    const std::string path = pair_.local_path(name);
    if (is_written &&
        (is_being_written(path) || (source.round == 0 && info.modified == info.changed)))
      return {};
    Listing one;
    Folder& folder = one.folders.emplace_back(Folder{std::string(parent_path(path)), pair_.remote});
    Entry& file = folder.entries.emplace_back(Entry{std::string(base_name(name)), info});
    Result<Updated> updated = Updated::no;
    if (!how_.is_checkpoint(source.name)) {
      pair_.transport.metered(one, [&](Meter& meter) {
        updated = update_remote(pair_, source, folder, file, {}, meter);
        return CopyReport{};
      });
    }
    if (TRY(std::move(updated)) == Updated::done) pair_.count({{1, info.size}, {}});
    changed_[source.name] = source;
    // What the job has written anew is no longer the remote file, unless another has written that
    // too.
    const std::string there = pair_.remote_path(source);
    if (!source.local.has_size_and_time_of(file.info) &&
        remote_change(source, there, look_at_remote(there)) == Change::same)
      rewritten_.insert(name);
    return {};
  }

  // Moves to free names in settled directories do not depend on each other.
  Result<> move_the_rest() {
    std::vector<std::pair<IndexEntry, std::string>> rest;
    for (const auto& [name, info] : moves_.targets) {
      const auto source = settled_.contains(name) ? std::nullopt : take_source(name, info);
      if (source) rest.emplace_back(*source, name);
    }
    if (rest.empty()) return {};
    Problems problems;
    Pool pool(pair_.threads());
    for (const auto& one : rest) {
      pool.submit([&] {
        const auto moved = move_source(one.first, one.second, false);
        const std::lock_guard lock(mutex_);
        if (!moved) problems.add(moved.error());
      });
    }
    pool.finish();
    return problems.result();
  }

  [[nodiscard]] IndexEntry get(const std::string& name) const {
    const auto changed = changed_.find(name);
    return changed != changed_.end() ? changed->second : pair_.index.find(name);
  }

  // The entry itself, and all below it.
  [[nodiscard]] std::vector<IndexEntry> subtree(const IndexEntry& top) const {
    std::vector<IndexEntry> all{top};
    if (!top.local.is_directory()) return all;
    pair_.index.for_each(top.name, [&](const IndexEntry& entry) {
      if (entry.path.empty() && entry.name != top.name && !changed_.contains(entry.name))
        all.push_back(entry);
    });
    const std::string inside = top.name + "/";
    for (auto one = changed_.lower_bound(inside);
         one != changed_.end() && one->first.starts_with(inside); ++one)
      all.push_back(one->second);
    std::erase_if(all, [](const IndexEntry& entry) { return entry == entry.forgotten(); });
    return all;
  }

  void store(const std::vector<IndexEntry>& entries) {
    for (const auto& entry : entries) {
      if (entry.path.empty()) changed_[entry.name] = entry;
    }
    pair_.index.put(entries);
    best_effort(pair_.index.flush());
  }

  [[nodiscard]] bool may_move(const IndexEntry& source, const std::string& to,
                              const FileInfo& info) const {
    if (source.has(IndexEntry::kPassthrough)) return true;
    if (source.has(IndexEntry::kBeside) || rewritten_.contains(to)) return false;
    if (!info.is_directory()) {
      return !how_.is_checkpoint(to) ||
             (how_.moves_checkpoints && how_.is_checkpoint(source.name) &&
              source.local.has_size_and_time_of(info));
    }
    return std::ranges::none_of(subtree(source), [&](const IndexEntry& entry) {
      return how_.is_checkpoint(entry.name) ||
             how_.is_checkpoint(to + entry.name.substr(source.name.size()));
    });
  }

  // The entry of the file that is to get the name, unless it has come there with its directory.
  std::optional<IndexEntry> take_source(const std::string& name, const FileInfo& info) {
    const uint64_t identity = Stamp::identity_of(info);
    if (get(name).local.identity == identity) return std::nullopt;
    for (auto [one, end] = moves_.sources.equal_range(identity); one != end; ++one) {
      IndexEntry source = get(one->second);
      if (taken_.contains(&one->second)) continue;
      const auto there = moves_.targets.find(source.name);
      const bool has_arrived =
          there != moves_.targets.end() && Stamp::identity_of(there->second) == identity;
      if (source.local.identity != identity || has_arrived || !may_move(source, name, info))
        continue;

      taken_.insert(&one->second);
      for (const auto& end_name : {source.name, name}) open(parent_path(end_name));
      if (info.is_directory() && !source.has(IndexEntry::kPassthrough)) {
        if (!has_local_stamp(source, info)) directories_.begin_chmod(source, info);
        open(source.name);
      }
      return source;
    }
    return std::nullopt;
  }

  [[nodiscard]] bool is_below_waiting(std::string_view name) const {
    while (!(name = parent_path(name)).empty()) {
      if (waiting_.contains(std::string(name))) return true;
    }
    return false;
  }

  void open(std::string_view name) { directories_.open(name, join_path(pair_.remote, name)); }

  // Makes the remote name ready for the local file or directory that has it.
  Result<> settle(const std::string& name) {
    if (!settled_.insert(name).second) return {};
    TRY(settle(std::string(parent_path(name))));
    const auto info = TRY(look_at_local(pair_.local_path(name)));
    if (!info) return {};
    const uint64_t identity = Stamp::identity_of(*info);
    // A directory that the job has closed to others is closed before anything moves in.
    if (name.empty() || get(name).local.identity == identity) {
      if (info->is_directory() && !has_local_stamp(get(name), *info))
        directories_.begin_chmod(get(name), *info);
      return {};
    }
    // Where renames form a ring, the name is still taken after this.
    const auto onward = target_of_.find(get(name).local.identity);
    waiting_.insert(name);
    if (onward != target_of_.end() && !is_below_waiting(onward->second))
      TRY(settle(onward->second));
    waiting_.erase(name);

    const bool is_target = moves_.targets.contains(name);
    IndexEntry old = get(name);
    const bool is_needed_elsewhere =
        onward != target_of_.end() && old.local.is_directory() &&
        may_move(old, onward->second, moves_.targets.at(onward->second));
    const bool is_in_the_way =
        old.local.is_directory() != info->is_directory() || is_needed_elsewhere;
    const auto wanted = moves_.sources.find(identity);
    const bool will_move =
        is_target && wanted != moves_.sources.end() && may_move(get(wanted->second), name, *info);
    const bool may_park = how_.moves_checkpoints || !how_.is_checkpoint(name);
    const bool replaces = old.remote.exists() && (is_in_the_way || will_move) && may_park &&
                          TRY(park(old, will_move && !info->is_directory()));
    if (const auto source = is_target ? take_source(name, *info) : std::nullopt)
      TRY(move_source(*source, name, replaces));
    return info->is_directory() && get(name).local.identity != identity ? adopt(name, *info)
                                                                        : Result<>{};
  }

  // A directory that the job has made, where it may have removed another.
  Result<> adopt(const std::string& name, const FileInfo& info) {
    IndexEntry entry = get(name);
    if (entry.local.is_directory()) {
      entry.local.identity = Stamp::identity_of(info);
      store({entry});
      return {};
    }
    const auto inside = moves_.targets.lower_bound(name + "/");
    if (inside == moves_.targets.end() || !path_below(name, inside->first)) return {};

    store({entry.set(IndexEntry::kMaking)});
    open(parent_path(name));
    const std::string path = join_path(pair_.remote, name);
    if (mkdir(path.c_str(), (info.mode & 01777U) | S_IRWXU) != 0) {
      if (errno != EEXIST && errno != ENOENT) return cannot("create", path);
      if (!is_directory(path)) return {};
      if (pair_.rule.is_exclusive) pair_.note_conflict(entry);
    }
    if (const auto made = open_file(path, O_RDONLY | O_DIRECTORY))
      keep_directory_rights(made->get(), path, pair_.local_path(name), info);
    // Any other mode is sent when the files have gone.
    const uint16_t mode = TRY(info_of(path)).mode;
    entry = {.name = name,
             .local = {.identity = Stamp::identity_of(info), .mode = mode},
             .remote = Stamp::of(TRY(info_of(path))),
             .flags = IndexEntry::kDisposable};
    store({entry});
    return {};
  }

  // Gives whether a file still has the name, which it may now lose.
  Result<bool> park(const IndexEntry& old, bool may_stay) {
    const std::string path = pair_.remote_path(old);
    const std::string parked =
        join_path(parent_path(old.name),
                  with_suffix(std::string(base_name(old.name)),
                              text(".replaced-{}.{:04x}", pair_.owner.job,
                                   (old.local.identity ^ old.remote.modified) & 0xffffU)));
    const auto there = look_at_remote(path);
    const Change remote = remote_change(old, path, there);
    if (remote == Change::unknown) return cannot("read", path, there ? EIO : there.error().code);
    const bool moves_on = target_of_.contains(old.local.identity);
    if (remote != Change::same && remote != Change::mode && remote != Change::gone && !moves_on)
      return false;
    open(parent_path(old.name));
    const bool stays = may_stay && !old.local.is_directory() && remote != Change::gone;
    if (stays && TRY(move(old, parked, Way::link, true))) return true;
    if (!TRY(move(old, parked, Way::rename, true)) && remote == Change::gone)
      store({old.forgotten()});
    return false;
  }

  Result<> move_source(const IndexEntry& source, const std::string& to, bool replaces) {
    const bool stays = how_.is_checkpoint(source.name) && !source.has(IndexEntry::kPassthrough);
    if (replaces && stays) unlink(join_path(pair_.remote, to).c_str());
    if (TRY(move(source, to, stays ? Way::link : replaces ? Way::replace : Way::rename, false)))
      return {};
    const std::string path = pair_.remote_path(source);
    if (reconcile(Change::renamed, remote_change(source, path, look_at_remote(path), Depth::stamps),
                  pair_.rule)
            .is_conflict &&
        !source.has(IndexEntry::kPassthrough))
      pair_.note_conflict(source);
    return {};
  }

  // False if the file is missing, the name is taken, or the file system will not do it. Then the
  // file is sent as a new one.
  Result<bool> move(const IndexEntry& source, const std::string& to, Way way, bool is_parked) {
    const std::string from_path = pair_.remote_path(source);
    const std::string to_path = join_path(pair_.remote, to);
    const auto before = TRY(look_at_remote(from_path));
    const auto taken = TRY(look_at_remote(to_path));
    if (!before || (taken && way != Way::replace)) return false;
    IndexEntry intent{.name = to,
                      .path = kIntentPath,
                      .remote = Stamp::of(*before),
                      .flags = IndexEntry::kBegun,
                      .landed = source.name};
    pair_.index.put(
        intent.set(IndexEntry::kParking, is_parked).set(IndexEntry::kLinking, way == Way::link));
    best_effort(pair_.index.flush());
    if (const auto done = rename_remote(from_path, to_path, way); !done) {
      pair_.index.put(intent.forgotten());
      const int code = done.error().code;
      if (way == Way::link || code == EEXIST || code == ENOTEMPTY || code == EXDEV ||
          code == ENOENT || code == ENOTDIR)
        return false;
      return Failure(done.error());
    }
    TRY(enter(intent, TRY(look_at_remote(to_path))));
    return true;
  }

  // Gives the entries of a file, or of a directory and all in it, their new names.
  Result<> enter(const IndexEntry& intent, const std::optional<FileInfo>& after) {
    const std::string& to = intent.name;
    const bool is_link = intent.has(IndexEntry::kLinking);
    const std::lock_guard lock(mutex_);
    const IndexEntry source = get(intent.landed);
    std::vector<IndexEntry> entries{intent.forgotten()};
    std::vector<IndexEntry> moved = subtree(source);
    has_moved_directory_ = has_moved_directory_ || moved.size() > 1;
    for (auto& entry : moved) {
      if (!is_link) entries.push_back(entry.forgotten());
      for (auto [one, end] = moves_.sources.equal_range(entry.local.identity); one != end; ++one) {
        if (one->second == entry.name) one->second.replace(0, source.name.size(), to);
      }
      entry.name.replace(0, source.name.size(), to);
      if (entry.landed.starts_with(source.name + "/"))
        entry.landed.replace(0, source.name.size(), to);
      const bool is_absent = !TRY(look_at_local(pair_.local_path(entry.name)));
      const bool is_removed =
          !moves_.was_final || (entry.has(IndexEntry::kDeleted) && !entry.has(IndexEntry::kMoved));
      entry.set(IndexEntry::kDeleted,
                intent.has(IndexEntry::kParking) || (is_absent && is_removed));
      entry.deleted = wall_clock();
    }
    // The move has changed the ctime, and must not hide a write before it.
    if (after && intent.remote.changed == source.remote.changed)
      moved[0].remote.changed = is_link ? 0 : after->changed;
    entries.insert(entries.end(), moved.begin(), moved.end());
    store(entries);
    return {};
  }

  static Result<> rename_remote(const std::string& from, const std::string& to, Way way) {
    const Dir source = TRY(Dir::open(std::string(parent_path(from))));
    const Dir target = TRY(Dir::open(std::string(parent_path(to))));
    const auto rename = way == Way::link      ? &Dir::link
                        : way == Way::replace ? &Dir::rename
                                              : &Dir::rename_new;
    TRY((source.*rename)(std::string(base_name(from)), target, std::string(base_name(to))));
    return {};
  }

  Pair& pair_;
  Moves& moves_;
  RemoteDirectories& directories_;
  const Moving& how_;
  bool has_moved_directory_ = false;
  std::unordered_map<uint64_t, std::string> target_of_;  // by identity
  std::set<std::string> rewritten_;                      // targets that are sent as new files
  std::set<const std::string*> taken_;                   // sources that have been given a target
  std::set<std::string> settled_;
  std::set<std::string> waiting_;  // names whose old files are being moved on
  std::mutex mutex_;
  std::map<std::string, IndexEntry> changed_;  // since the index was loaded
};

}  // namespace

Result<bool> enter_interrupted_moves(Pair& pair, bool was_final) {
  std::vector<IndexEntry> intents;
  pair.index.for_each("", [&](const IndexEntry& entry) {
    if (entry.has(IndexEntry::kBegun) && !entry.name.empty()) intents.push_back(entry);
  });
  if (intents.empty()) return false;
  Moves none{.was_final = was_final};
  RemoteDirectories directories(pair);
  const Moving how;
  Mover mover(pair, none, directories, how);
  for (const auto& intent : intents) TRY(mover.enter_if_made(intent));
  TRY(pair.index.load());
  return true;
}

Result<bool> apply_moves(Pair& pair, Moves moves, RemoteDirectories& directories,
                         const Moving& how) {
  // What a directory has brought along may have been replaced since.
  for (bool has_more = true; has_more;) {
    if (how.moves_late_targets) moves.targets.merge(moves.late_targets);
    if (moves.sources.empty() && moves.replaced.empty()) return false;
    Mover mover(pair, moves, directories, how);
    const auto applied = mover.run();
    TRY(pair.index.load());
    TRY(Result<>(applied));
    has_more = mover.has_moved_directory();
    if (has_more) moves = TRY(find_moves_again(pair.index, pair.local, moves));
  }
  std::set<uint64_t> late;
  for (const auto& [name, info] : moves.late_targets) late.insert(Stamp::identity_of(info));
  for (const auto& [identity, name] : moves.sources) moves.replaced.insert(name);
  for (const auto& name : moves.replaced) {
    IndexEntry entry = pair.index.find(name);
    const auto info = TRY(look_at_local(pair.local_path(name)));
    if (entry.local.identity == 0 || entry.has(IndexEntry::kPassthrough) ||
        late.contains(entry.local.identity) ||
        (!how.moves_checkpoints && how.is_checkpoint(name)) ||
        (info && Stamp::identity_of(*info) == entry.local.identity))
      continue;
    entry.local.identity = 0;
    pair.index.put(entry);
  }
  TRY(pair.index.load());
  return !moves.late_targets.empty();
}

}  // namespace stagehand
