#include "sync/pull.hpp"

#include <unistd.h>

#include <map>
#include <ranges>

#include "copy/attributes.hpp"
#include "copy/contents.hpp"
#include "sync/keep.hpp"
#include "sync/recorder.hpp"
#include "sync/scan.hpp"
#include "sys/lease.hpp"
#include "sys/path.hpp"
#include "sys/remove_tree.hpp"
#include "sys/units.hpp"

namespace stagehand {
namespace {

constexpr const char* kIncomingName = "incoming";

class Puller {
 public:
  Puller(Pair& pair, const Totals& limit, bool is_first)
      : pair_(pair),
        allowance_(limit),
        is_first_(is_first),
        incoming_(join_path(pair.owner.directory, kIncomingName)) {}

  Result<> run(const Strings& names) {
    TRY(pair_.index.load());
    is_whole_ = has(names, "");
    pair_.index.for_each("", [&](const IndexEntry& entry) {
      if (entry.remote.is_directory() && entry.path.empty())
        directories_[entry.remote.identity] = entry.name;
      if (!entry.path.empty() || entry.name.empty() || !entry.local.exists()) return;
      ++count_;
      if (!entry.has(IndexEntry::kInput)) return;
      if (!entry.remote.is_directory() && entry.local.changed > pair_.owner.started &&
          entry.remote.changed > pair_.owner.started)
        pulled_.emplace(entry.remote.changed, entry.name);
      allowance_.files -= std::min<uint64_t>(allowance_.files, 1);
      allowance_.bytes -=
          std::min(allowance_.bytes, entry.local.is_directory() ? 0 : entry.local.size);
    });
    std::vector<Route> routes;
    for (const auto& name : names) {
      const std::string path = join_path(pair_.remote, name);
      if (TRY(look_at_remote(path))) routes.push_back({path, join_path(incoming_, name)});
    }
    Listing listing =
        list_routes(routes, std::bind_front(&Puller::choose, this), pair_.threads(), Access::fresh);
    Problems problems = listing.problems;
    for (const auto& name : names) find_gone(name);
    if (!is_whole_) widen(names, listing);
    if (!next_.empty()) return {};
    TRY(pair_.check_remote());
    if (!listing.empty()) problems.add(fetch(std::move(listing)));
    // The deepest first, so that a directory is empty when its turn comes.
    for (const auto& entry : std::views::reverse(gone_)) {
      const auto claimed = claim(entry, O_RDONLY);
      if (claimed && ::remove(pair_.local_path(entry.name).c_str()) == 0)
        pair_.index.put(entry.forgotten());
    }
    if (has_more_) next_ = names;
    TRY(recorder_.flush());
    if (is_past_allowance_) {
      return Failure(Error{text("other programs wrote more in {} than --stage may copy, so the job "
                                "does not see all of their files",
                                pair_.remote),
                           EFBIG});
    }
    return problems.result();
  }

  // What to pull next, if that was not all.
  [[nodiscard]] const Strings& next() const { return next_; }

 private:
  // A directory that has gone may be anywhere. And a tiny file, or a lock that has gone, may tell
  // the job that other files are complete, so it must not see an earlier state of those.
  void widen(const Strings& names, const Listing& listing) {
    bool has_marker = !gone_.empty();
    listing.for_each([&](const Folder&, const Entry& entry) {
      has_marker |= MarkerOrder::rank_of(entry.info) > 0;
    });
    if (lacks_directory_ || (has_marker && count_ <= kFewNames)) {
      next_ = {""};
    } else if (has_marker && is_first_ && !pulled_.empty()) {
      next_ = names;
      for (const auto& [time, name] : pulled_ | std::views::take(kFewNames)) {
        if (std::ranges::none_of(
                names, [&](const std::string& top) { return path_below(top, name).has_value(); }))
          next_.push_back(name);
      }
    }
  }

  [[nodiscard]] Change local_change(const IndexEntry& entry,
                                    const Result<std::optional<FileInfo>>& info) const {
    if (!info || entry.has(IndexEntry::kPassthrough | IndexEntry::kBeside)) return Change::unknown;
    if (!*info) return entry.local.exists() ? Change::gone : Change::absent;
    if (!entry.local.exists()) return Change::created;
    const bool is_same = entry.local.identity == Stamp::identity_of(**info) &&
                         has_local_stamp(entry, **info) && !entry.has(IndexEntry::kOpen);
    return is_same ? Change::same : Change::changed;
  }

  // The job may have renamed or replaced the directory, and the remote end not know yet.
  [[nodiscard]] bool has_local_parent(std::string_view name) const {
    const std::string parent(parent_path(name));
    const auto info = look_at_local(pair_.local_path(parent));
    const std::lock_guard lock(mutex_);
    return info && *info &&
           (made_.contains(parent) ||
            pair_.index.find(parent).local.identity == Stamp::identity_of(**info));
  }

  Choice choose(const Found& found) {
    const std::string name(path_below(pair_.remote, found.source).value_or(""));
    IndexEntry entry = pair_.index.find(name);
    const bool has_kind =
        !entry.remote.exists() || entry.remote.is_directory() == found.info.is_directory();
    if (const std::lock_guard lock(mutex_); has_kind) seen_.insert(name);
    if (!has_kind || (!entry.local.exists() && is_never_pulled(pair_, name)) ||
        (!name.empty() && !has_local_parent(name)) ||
        !(found.info.is_directory() || found.info.is_regular() || found.info.is_link()))
      return Choice::leave;

    const std::string path = pair_.local_path(name);
    const auto info = look_at_local(path);
    const Change local = local_change(entry, info);
    // Reading the remote file is worth it only where just its attributes may be new.
    const Change remote = remote_change(
        entry, found.source, found.info,
        entry.remote.has_size_and_time_of(found.info) ? Depth::contents : Depth::stamps);
    const bool is_wanted = reconcile(local, remote, pair_.rule).action == Action::pull;
    if (is_wanted && remote == Change::mode) pull_mode(entry, found.info);
    if (found.info.is_directory() && local != Change::absent)
      return local == Change::same || local == Change::changed ? Choice::look_inside
                                                               : Choice::leave;
    if (!is_wanted || remote == Change::mode) return Choice::leave;
    if (local == Change::same && (**info).is_regular() && !open_alone(path, O_RDONLY))
      return Choice::leave;
    if (found.info.is_directory() && follow_rename(name, found.info)) return Choice::leave;
    if (!take_allowance(entry, found.info)) return Choice::leave;
    return found.info.is_directory() ? make_directory(name, found.info) : Choice::take;
  }

  // The job may be working in a directory that someone renames, so the local one is renamed too.
  bool follow_rename(const std::string& name, const FileInfo& there) {
    const auto known = directories_.find(Stamp::identity_of(there));
    if (known == directories_.end() || known->second.empty()) return false;
    const std::string& old = known->second;
    const IndexEntry top = pair_.index.find(old);
    const auto here = look_at_local(pair_.local_path(old)).value_or(std::nullopt);
    if (!here || Stamp::identity_of(*here) != top.local.identity ||
        top.has(IndexEntry::kPassthrough) ||
        look_at_remote(pair_.remote_path(top))
            .value_or(there)
            .value_or(FileInfo{})
            .same_file(there))
      return false;
    // A new directory may have got a freed inode, unless it has one of the files too.
    bool is_same = there.born != 0 || there.modified == top.remote.modified;
    std::vector<IndexEntry> entries;
    std::vector<IndexEntry> moved;
    pair_.index.for_each(old, [&](IndexEntry entry) {
      if (!entry.path.empty() || !entry.local.exists()) return;
      entries.push_back(entry.forgotten());
      entry.name.replace(0, old.size(), name);
      if (!is_same && !entry.remote.is_directory())
        is_same = entry.remote.has_size_and_time_of(
            info_of(pair_.remote_path(entry), Links::keep).value_or(FileInfo{}));
      moved.push_back(std::move(entry));
    });
    if (!is_same || renameat2(AT_FDCWD, pair_.local_path(old).c_str(), AT_FDCWD,
                              pair_.local_path(name).c_str(), RENAME_NOREPLACE) != 0)
      return false;
    entries.insert(entries.end(), moved.begin(), moved.end());
    pair_.index.put(entries);
    best_effort(pair_.index.flush());
    has_more_ = true;
    return true;
  }

  bool take_allowance(const IndexEntry& entry, const FileInfo& there) {
    const Totals more{entry.local.exists() ? 0U : 1U,
                      there.is_regular() ? there.size - std::min(there.size, entry.local.size) : 0};
    const std::lock_guard lock(mutex_);
    if (more.files > allowance_.files || more.bytes > allowance_.bytes) {
      is_past_allowance_ = true;
      return false;
    }
    allowance_ = {allowance_.files - more.files, allowance_.bytes - more.bytes};
    return true;
  }

  // A read-only one gets its mode from a later look, when its files are in.
  Choice make_directory(const std::string& name, FileInfo there) {
    const std::string path = pair_.local_path(name);
    if (mkdir(path.c_str(), 0700) != 0) return Choice::leave;
    there.mode |= S_IRWXU;
    chmod(path.c_str(), there.permissions());
    recorder_.add_directory(path, there);
    best_effort(pair_.index.flush());
    const std::lock_guard lock(mutex_);
    made_.insert(name);
    return Choice::look_inside;
  }

  void pull_mode(IndexEntry& entry, const FileInfo& there) {
    const std::string path = pair_.local_path(entry.name);
    if (there.mode != entry.remote.mode && !there.is_link()) {
      if (chmod(path.c_str(), there.permissions()) != 0) return;
      // A file's new ctime has its contents compared, since the job may be writing it.
      entry.local.mode = (entry.local.mode & S_IFMT) | there.permissions();
    }
    if (const auto from = there.is_link()
                              ? fail("a link")
                              : open_file(pair_.remote_path(entry), O_RDONLY | O_NONBLOCK)) {
      if (const auto to = open_file(path, O_RDONLY | O_NONBLOCK);
          to &&
          rights_of(*from, there) != rights_of(*to, info_of(to->get(), path).value_or(there))) {
        std::ignore = fchown(to->get(), -1, there.group);
        set_acl(to->get(), acl_of(from->get()));
      }
    }
    entry.rights = 0;
    entry.remote = Stamp::of(there);
    pair_.index.put(entry);
  }

  Problems fetch(Listing listing) {
    const auto clear = [&] {
      best_effort(Dir::open(pair_.owner.directory).and_then([](const Dir& directory) {
        return remove_tree(directory, kIncomingName);
      }));
    };
    clear();
    best_effort(Dir::make(incoming_, 0700));
    std::vector<std::pair<std::string, Entry>> fetched;
    CopyOptions options = recorder_.options();
    options.safety = Safety::direct;
    options.threads = pair_.threads();
    options.on_copied = [&](const Copied& copied) {
      const std::lock_guard lock(mutex_);
      fetched.emplace_back(
          path_below(incoming_, copied.folder.destination_of(copied.entry)).value_or(""),
          copied.entry);
    };
    const CopyReport report = pair_.transport.fetch(std::move(listing), options);
    std::ranges::stable_sort(fetched, {},
                             [](const auto& one) { return MarkerOrder::rank_of(one.second.info); });
    for (const auto& [name, file] : fetched) best_effort(put_in_place(name, file));
    clear();
    return without_vanished(report.problems);
  }

  // Fails unless the file is as its entry has it, and nothing has it open. Then nothing can open it
  // for as long as the descriptor lasts.
  [[nodiscard]] Result<Fd> claim(const IndexEntry& entry, int flags) const {
    const std::string path = pair_.local_path(entry.name);
    const FileInfo before = TRY(info_of(path, Links::keep));
    if (changed_in_secret(entry, path, before)) return fail("the job has changed {}", path);
    Fd file = before.is_regular() ? TRY(open_alone(path, flags)) : Fd();
    if (local_change(entry, look_at_local(path)) != Change::same || (file && !is_still_alone(file)))
      return fail("the job has changed {}", path);
    return file;
  }

  Result<> put_in_place(const std::string& name, const Entry& file) {
    const IndexEntry entry = pair_.index.find(name);
    const std::string path = pair_.local_path(name);
    const std::string fetched = join_path(incoming_, name);
    const std::string own(base_name(name));
    const Dir from = TRY(Dir::open(std::string(parent_path(fetched))));
    const Dir to = TRY(Dir::open(std::string(parent_path(path))));
    if (!has_local_parent(name)) return {};
    const FileInfo old = entry.local.exists() ? TRY(to.info(own)) : FileInfo{};
    // A program that is opening the file at this moment must not be left with an unlinked one.
    const bool is_overwritten = old.is_regular() && file.info.is_regular() &&
                                !old.has_other_names && (old.mode & S_IWUSR) != 0 &&
                                file.info.size <= kMebibyte;
    const Fd claimed =
        entry.local.exists() ? TRY(claim(entry, is_overwritten ? O_RDWR : O_RDONLY)) : Fd();
    FileInfo written;
    if (is_overwritten) {
      TRY(write_all(claimed.get(), TRY(from.read(own)), path));
      if (ftruncate(claimed.get(), static_cast<off_t>(file.info.size)) != 0)
        return cannot("write", path);
      written = TRY(keep_attributes(claimed.get(), path, file.info, 0));
    } else {
      // The job may write the file as soon as it has its name.
      written = TRY(from.info(own));
      TRY(entry.local.exists() ? from.rename(own, to, own) : from.rename_new(own, to, own));
      const FileInfo now = to.info(own).value_or(FileInfo{});
      if (now.same_file(written) && now.mode == written.mode) written.changed = now.changed;
    }
    recorder_.add_file(path, written, join_path(pair_.remote, name), file.info, file.sum);
    return {};
  }

  void find_gone(const std::string& top) {
    std::set<std::string, std::less<>> no_directories;  // a link may have such a name now
    pair_.index.for_each(top, [&](const IndexEntry& entry) {
      if (!entry.path.empty() || entry.name.empty() || !entry.local.exists() ||
          seen_.contains(entry.name))
        return;
      const std::string path = pair_.remote_path(entry);
      const auto there =
          no_directories.contains(parent_path(entry.name)) ? std::nullopt : look_at_remote(path);
      const bool has_new_kind =
          there && *there && (*there)->is_directory() != entry.remote.is_directory();
      const Change remote =
          has_new_kind ? Change::gone : remote_change(entry, path, there, Depth::stamps);
      if (remote == Change::gone) no_directories.insert(entry.name);
      const Change local = local_change(entry, look_at_local(pair_.local_path(entry.name)));
      if (reconcile(local, remote, pair_.rule).action != Action::drop) return;
      gone_.push_back(entry);
      has_more_ = has_more_ || has_new_kind;
      if (entry.remote.is_directory() ||
          (entry.name == top && !is_directory(std::string(parent_path(path)))))
        lacks_directory_ = true;
    });
  }

  Pair& pair_;
  Totals allowance_;
  bool is_first_;
  std::string incoming_;
  Recorder recorder_{pair_.index, pair_.local, pair_.remote, IndexEntry::kDisposable};
  mutable std::mutex mutex_;
  std::set<std::string> seen_;
  std::set<std::string> made_;
  bool is_past_allowance_ = false;
  std::map<uint64_t, std::string> directories_;  // by remote identity
  bool is_whole_ = false;
  bool lacks_directory_ = false;
  size_t count_ = 0;  // of the entries
  std::multimap<int64_t, std::string, std::greater<>>
      pulled_;  // what came in while the job ran, the latest first
  std::vector<IndexEntry> gone_;
  Strings next_;
  std::atomic<bool> has_more_ =
      false;  // a name has been freed for a file of another kind, or renamed
};

}  // namespace

bool is_never_pulled(const Pair& pair, std::string_view name) {
  // An NFS client gives such a name to a file that was removed while it was open.
  return base_name(name).starts_with(".stagehand-") || base_name(name).starts_with(".nfs") ||
         is_kept_name(pair, name);
}

Result<> pull(Pair& pair, const Strings& names, const Totals& limit) {
  constexpr int most_rounds = 4;
  Strings wanted = names;
  for (int round = 1;; ++round) {
    Puller puller(pair, limit, round == 1);
    auto done = puller.run(wanted);
    if (puller.next().empty() || round == most_rounds) return done;
    wanted = puller.next();
  }
}

}  // namespace stagehand
