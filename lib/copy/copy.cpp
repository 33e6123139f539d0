#include "copy/copy.hpp"

#include <unistd.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <set>

#include "copy/attributes.hpp"
#include "copy/contents.hpp"
#include "copy/file_copy.hpp"
#include "copy/pool.hpp"
#include "copy/targets.hpp"
#include "sys/file_system.hpp"
#include "sys/file_time.hpp"
#include "sys/path.hpp"
#include "sys/remove_tree.hpp"

namespace stagehand {
namespace {

using State = Batch::State;

// A new directory is filled under one temporary name and renamed once, which spares each file
// three round trips. The upper bounds keep small what an interruption undoes.
bool worth_hiding(const Totals& below) {
  return below.files >= 8 && below.files <= 50'000 && below.bytes <= 2ULL << 30U;
}

struct Item {
  Target* target;
  Batch* batch;
  size_t index;
  [[nodiscard]] Entry& entry() const { return batch->folder.entries[index]; }
  [[nodiscard]] State& state() const { return batch->states[index]; }
};

// With no order, all files have one rank.
std::set<int> ranks_in(const Listing& listing, const CopyOptions& options) {
  std::set<int> ranks;
  if (options.order != nullptr)
    listing.for_each(
        [&](const Folder&, const Entry& entry) { ranks.insert(MarkerOrder::rank_of(entry.info)); });
  return ranks.empty() ? std::set{MarkerOrder::kRanks} : ranks;
}

class Copy {
 public:
  Copy(Listing& listing, const CopyOptions& options, Meter& meter)
      : options_(options),
        meter_(meter),
        files_(options, meter),
        targets_(targets_of(listing)),
        ranks_(ranks_in(listing, options)),
        pool_(options.threads) {}

  CopyReport run() {
    fill(targets_[0]);
    pool_.finish();
    is_committed_ = is_committed_ || (!meter_.stopped() && options_.commit(report_.problems));
    if (is_committed_) {
      reveal_all(false);
      place_all();
      copy_postponed();
      copy_markers();
      finish_directories();
    } else {
      abandon();
    }
    if (meter_.stopped()) report_.problems.add(Error{"the copy was interrupted", ECANCELED});
    return std::move(report_);
  }

 private:
  [[nodiscard]] bool giving_up() const {
    return meter_.stopped() || (options_.stop_at_failure && failed_);
  }

  void check(const Result<>& outcome) {
    if (outcome || outcome.error().code == ECANCELED) return;
    const std::lock_guard lock(mutex_);
    report_.problems.add(outcome.error());
    failed_ = true;
  }

  void start(std::function<Result<>()> task) {
    pool_.submit([this, task = std::move(task)] { check(task()); });
  }

  void record(const Copied& copied) {
    if (options_.on_copied) options_.on_copied(copied);
    const std::lock_guard lock(mutex_);
    report_.copied.add(copied.entry.info);
  }

  void fill(Target& target) {
    for (Target* child : target.children) {
      start([this, child]() -> Result<> {
        if (giving_up()) return {};
        TRY(make_directory(*child));
        fill(*child);
        return {};
      });
    }
    for (auto& batch : target.batches) {
      if (target.hidden_in != nullptr) batch.written_times.resize(batch.states.size());
      if (!batch.states.empty())
        start([this, &target, &batch] { return copy_batch(target, batch); });
    }
  }

  Result<> make_directory(Target& target) {
    const Dir parent = TRY(Dir::open(target.parent->path));
    target.hidden_in = target.parent->hidden_in;
    // The ctime of a hidden file is not kept, and those who stage inputs need it.
    const bool may_hide = options_.safety == Safety::durable ||
                          (options_.safety == Safety::whole && !options_.on_copied);
    if (may_hide && target.hidden_in == nullptr &&
        (options_.commit || worth_hiding(target.below))) {
      if (!parent.contains(target.name)) return make_hidden(parent, target);
      // Another job may have made it since an earlier try of ours was cut short.
      best_effort(remove_tree(parent, files_.temporary_name(target.name)));
    }
    return make_visible(parent, target);
  }

  // Whether the directory above it decides its mode.
  [[nodiscard]] bool is_plain(const Target& target) const {
    if (!target.info || !options_.rights) return !target.info;
    const Rights rights = options_.rights(target.batches.front().folder);
    return !rights.is_at_home && has_plain_mode(*target.info, rights);
  }

  // Not even a directory that only holds others is ever more open than its source.
  Result<> make_child(const Dir& parent, const std::string& name, const Target& target) const {
    std::optional<FileInfo> source = is_plain(target) ? std::nullopt : target.info;
    const bool is_holder = !target.info && options_.rights && !target.source.empty();
    if (is_holder) source = if_present(info_of(target.source)).value_or(std::nullopt);
    TRY(parent.make_child(name, source ? (source->mode & 0777U) | S_IRWXU : 0777));
    if (source && options_.rights && source->group != getegid() &&
        (is_holder || options_.rights(target.batches.front().folder).is_at_home))
      std::ignore = fchownat(parent.fd(), name.c_str(), -1, source->group, AT_SYMLINK_NOFOLLOW);
    return {};
  }

  Result<> make_hidden(const Dir& parent, Target& target) {
    const std::string temporary = files_.temporary_name(target.name);
    TRY(remove_tree(parent, temporary));
    const auto made = make_child(parent, temporary, target);
    if (!made) return cannot("create", parent.path_of(target.name), made.error().code);
    target.path = parent.path_of(temporary);
    target.is_new = true;
    target.hidden_in = &target;
    target.sync_at_once = options_.safety == Safety::durable && target.below.files > 64 &&
                          !TRY(file_system_of(parent)).remote;
    return {};
  }

  Result<> make_visible(const Dir& parent, Target& target) {
    std::string name = target.name;
    if (!target.parent->is_new && !options_.suffix.empty() && parent.contains(name) &&
        !parent.info(name, Links::follow).value_or(FileInfo{}).is_directory()) {
      name += options_.suffix;
    }
    // Looking first matters where the parent is read-only, or mounts on demand.
    target.is_new = false;
    if (target.parent->is_new || !parent.child(name, Links::follow)) {
      const auto made = make_child(parent, name, target);
      if (!made && (made.error().code != EEXIST || !parent.child(name, Links::follow))) {
        return made;
      }
      target.is_new = made.has_value();
    }
    target.path = parent.path_of(name);
    return {};
  }

  // A second thread joins only after every other directory has had its turn, since a file server
  // makes one name at a time in each.
  Result<> copy_batch(Target& target, Batch& batch) {
    size_t index = batch.next++;
    const size_t count = batch.states.size();
    if (index >= count) return {};
    const Dir from = TRY(Dir::open(batch.folder.source));
    const Dir to = TRY(Dir::open(target.path));
    if (index + 1 < count) start([this, &target, &batch] { return copy_batch(target, batch); });
    for (; index < count && !giving_up(); index = batch.next++) {
      check(copy_item({&target, &batch, index}, from, to));
    }
    return {};
  }

  Result<> copy_item(const Item& item, const Dir& from, const Dir& to) {
    const Entry& entry = item.entry();
    if (item.state() != State::waiting || MarkerOrder::rank_of(entry.info) > rank_) return {};
    item.state() = State::begun;
    if (options_.order != nullptr &&
        options_.order->holds_back(from.path_of(entry.name), entry.info))
      return {};
    if (entry.info.is_regular() && entry.info.has_other_names && item.batch->folder.alias.empty() &&
        postpone_other_name(item))
      return {};
    auto copied = copy_file(item, from, to);
    meter_.finished_file();
    return copied;
  }

  Result<> copy_file(const Item& item, const Dir& from, const Dir& to) {
    const Folder& folder = item.batch->folder;
    Entry& entry = item.entry();
    const Target* hidden = item.target->hidden_in;
    if (hidden != nullptr && hidden->is_revealed) hidden = nullptr;
    if (hidden == nullptr && options_.safety != Safety::direct) return deliver(item, from, to);

    const std::string& name = folder.name_for(entry);
    const Fsync sync =
        options_.safety == Safety::durable && !hidden->sync_at_once ? Fsync::now : Fsync::not_here;
    const auto written = files_.write(from, folder, entry, to, name, sync);
    if (!written && written.error().code == EEXIST) {
      const std::lock_guard lock(mutex_);
      postponed_.push_back(item);
      return {};
    }
    if (!written) return unless_gone(item, from, written.error());
    item.state() = hidden != nullptr ? State::hidden : State::over;
    if (hidden != nullptr) item.batch->written_times[item.index] = written->modified;
    if (hidden == nullptr) record({folder, entry, *written, name, to.path()});
    return {};
  }

  // What the running job deleted after it was listed is no longer a result.
  [[nodiscard]] Result<> unless_gone(const Item& item, const Dir& from, const Error& error) const {
    if (error.code != ENOENT || options_.access != Access::force ||
        from.contains(item.entry().name))
      return Failure(error);
    item.state() = State::elsewhere;
    return {};
  }

  std::function<void(const Copied&)> recorder(const Item& item) {
    return [this, item](const Copied& copied) {
      const bool has_its_name =
          copied.name.empty() || copied.name == copied.folder.name_for(copied.entry);
      item.state() = has_its_name ? State::over : State::elsewhere;
      record(copied);
    };
  }

  Result<> deliver(const Item& item, const Dir& from, const Dir& to) {
    auto aside = files_.set_aside(from, item.batch->folder, item.entry(), to, recorder(item));
    if (!aside) return unless_gone(item, from, aside.error());
    if (!*aside) return {};
    if (is_committed_) return place(item, to, **aside);
    const std::lock_guard lock(mutex_);
    aside_.emplace_back(item, std::move(**aside));
    return {};
  }

  Result<> place(const Item& item, const Dir& to, const Aside& aside) {
    const Folder& folder = item.batch->folder;
    return files_.place({to, aside.temporary, to, folder.name_for(item.entry()), folder,
                         item.entry(), aside.written, aside.occupant},
                        recorder(item));
  }

  // In the order in which they were written, since a later one may name an earlier.
  void place_all() {
    std::ranges::stable_sort(aside_, {},
                             [](const auto& one) { return one.first.entry().info.changed; });
    for (const auto& [item, aside] : aside_) {
      const auto to = Dir::open(item.target->path);
      check(to ? place(item, *to, aside) : Failure(to.error()));
    }
  }

  void abandon() {
    for (const auto& [item, aside] : aside_)
      unlink(join_path(item.target->path, aside.temporary).c_str());
    for (const auto& target : targets_) {
      const auto parent =
          target.hidden_in == &target ? Dir::open(target.parent->path) : fail("visible");
      if (parent) best_effort(remove_tree(*parent, std::string(base_name(target.path))));
    }
  }

  bool postpone_other_name(const Item& item) {
    const std::lock_guard lock(mutex_);
    auto& names = hard_links_[{item.entry().info.device, item.entry().info.inode}];
    names.push_back(item);
    return names.size() > 1;
  }

  // Whether a hidden directory can take the second rank too, and so spare those files the round
  // trips. No tiny file may then appear before a larger one that is still hidden.
  [[nodiscard]] bool stays_hidden(Target& top) const {
    bool has_first_rank = false;
    each_below(top, [&](const Target& target) {
      for (const auto& batch : target.batches)
        has_first_rank = has_first_rank || std::ranges::count(batch.states, State::waiting) <
                                               std::ssize(batch.states);
    });
    const auto is_top = [](const Target& target) { return target.hidden_in == &target; };
    return ranks_.size() > 1 && (!has_first_rank || (hard_links_.empty() &&
                                                     std::ranges::count_if(targets_, is_top) == 1));
  }

  void reveal_all(bool is_last) {
    for (auto& target : targets_) {
      if (target.hidden_in != &target || target.is_revealed || (!is_last && stays_hidden(target)))
        continue;
      target.is_revealed = true;
      start([this, &target] { return reveal(target); });
    }
    pool_.finish();
  }

  Result<> reveal(Target& top) {
    const Dir parent = TRY(Dir::open(top.parent->path));
    const std::string temporary(base_name(top.path));
    const auto synced = top.sync_at_once ? sync_file_system(top.path) : Result<>{};
    if (!synced) each_below(top, [](Target& target) { target.path.clear(); });
    // Where another job made a directory first, what is in ours moves into that one.
    bool is_whole = synced.has_value();
    for (std::deque<Target*> waiting{&top}; synced && !waiting.empty(); waiting.pop_front()) {
      Target& target = *waiting.front();
      const std::string hidden_path = target.path;
      auto moved = move_into_place(target);
      if (moved) {
        each_below(target, [this](Target& inner) { announce(inner); });
        continue;
      }
      is_whole = false;
      if (moved.error().code == EEXIST || moved.error().code == ENOTEMPTY)
        moved = merge(target, hidden_path);
      check(moved);
      if (moved) std::ranges::copy_if(target.children, std::back_inserter(waiting), exists);
      if (!moved) each_below(target, [](Target& inner) { inner.path.clear(); });
    }
    if (!is_whole) best_effort(remove_tree(parent, temporary));
    return synced;
  }

  static bool exists(const Target* target) { return !target->path.empty(); }

  // The directory itself comes first, and each before those in it.
  static void each_below(Target& top, const std::function<void(Target&)>& act) {
    for (std::deque<Target*> waiting{&top}; !waiting.empty(); waiting.pop_front()) {
      std::ranges::copy_if(waiting.front()->children, std::back_inserter(waiting), exists);
      act(*waiting.front());
    }
  }

  static Result<> move_into_place(const Target& target) {
    return TRY(Dir::open(std::string(parent_path(target.path))))
        .rename_new(std::string(base_name(target.path)), TRY(Dir::open(target.parent->path)),
                    target.name);
  }

  static Result<> sync_file_system(const std::string& path) {
    const Fd directory = TRY(TRY(Dir::open(path)).open_file(".", O_RDONLY));
    if (syncfs(directory.get()) != 0) return cannot("write", path);
    return {};
  }

  template <class Action>
  static void for_each_hidden(Target& target, Action act) {
    for (auto& batch : target.batches) {
      for (size_t i = 0; i < batch.states.size(); ++i) {
        if (batch.states[i] != State::hidden) continue;
        FileInfo written = batch.folder.entries[i].info;
        written.modified = batch.written_times[i];
        act(Item{&target, &batch, i}, written);
      }
    }
  }

  void announce(Target& target) {
    target.path = join_path(target.parent->path, target.name);
    for_each_hidden(target, [&](const Item& item, const FileInfo& written) {
      const Folder& folder = item.batch->folder;
      recorder(item)({folder, item.entry(), written, folder.name_for(item.entry()), target.path});
    });
  }

  Result<> merge(Target& target, const std::string& hidden_path) {
    TRY(make_visible(TRY(Dir::open(target.parent->path)), target));
    const Dir holder = TRY(Dir::open(hidden_path));
    const Dir to = TRY(Dir::open(target.path));
    for_each_hidden(target, [&](const Item& item, const FileInfo& written) {
      const Folder& folder = item.batch->folder;
      const std::string& name = folder.name_for(item.entry());
      check(files_.place(
          {holder, name, to, name, folder, item.entry(), holder.info(name).value_or(written)},
          recorder(item)));
    });
    return {};
  }

  void copy_postponed() {
    for (const Item& item : postponed_) start([this, item] { return deliver_alone(item); });
    pool_.finish();
    for (const auto& linked : hard_links_) {
      const std::vector<Item>& names = linked.second;
      if (names.size() > 1) start([this, &names] { return link_names(names); });
    }
    pool_.finish();
    postponed_.clear();
    hard_links_.clear();
  }

  // The files of each later rank, once those before them have their names.
  void copy_markers() {
    const auto note_all = [&] {
      for (const auto& target : targets_) {
        for (const auto& batch : target.batches) note_missed(target, batch);
      }
    };
    const auto copy_rank = [&](bool only_hidden) {
      for (auto& target : targets_) {
        if (!exists(&target) ||
            (only_hidden && (target.hidden_in == nullptr || target.hidden_in->is_revealed)))
          continue;
        for (auto& batch : target.batches) {
          batch.next = 0;
          if (std::ranges::count(batch.states, State::waiting) > 0)
            start([this, &target, &batch] { return copy_batch(target, batch); });
        }
      }
      pool_.finish();
    };
    for (auto next = ranks_.begin(); options_.order != nullptr;) {
      note_all();
      if (++next == ranks_.end()) return;
      const int before = std::exchange(rank_, *next);
      copy_rank(true);
      reveal_all(true);
      rank_ = before;
      note_all();
      rank_ = *next;
      copy_rank(false);
      copy_postponed();
    }
  }

  void note_missed(const Target& target, const Batch& batch) const {
    const bool is_hidden = target.hidden_in != nullptr && !target.hidden_in->is_revealed;
    for (size_t i = 0; i < batch.states.size(); ++i) {
      const FileInfo& info = batch.folder.entries[i].info;
      if (batch.states[i] < (is_hidden ? State::hidden : State::over) &&
          MarkerOrder::rank_of(info) <= rank_)
        options_.order->missed(info);
    }
  }

  Result<> deliver_alone(const Item& item) {
    if (giving_up() || item.target->path.empty()) return {};
    return deliver(item, TRY(Dir::open(item.batch->folder.source)),
                   TRY(Dir::open(item.target->path)));
  }

  Result<> link_names(const std::vector<Item>& names) {
    for (size_t i = 1; i < names.size() && !giving_up(); ++i) {
      meter_.finished_file();
      if (!link_name(names[0], names[i])) check(deliver_alone(names[i]));
    }
    // Each new name changed the ctime that the earlier ones were reported with.
    for (const Item& item : names) {
      if (!options_.on_copied || options_.safety == Safety::durable || item.state() != State::over)
        continue;
      const Folder& folder = item.batch->folder;
      const std::string& name = folder.name_for(item.entry());
      options_.on_copied({folder, item.entry(), TRY(TRY(Dir::open(item.target->path)).info(name)),
                          name, item.target->path});
    }
    return {};
  }

  Result<> link_name(const Item& first, const Item& item) {
    if (first.state() != State::over || item.target->path.empty()) {
      return fail("there is no copy to link to");
    }
    const Folder& folder = item.batch->folder;
    const Dir existing = TRY(Dir::open(first.target->path));
    const Dir to = TRY(Dir::open(item.target->path));
    const std::string& first_name = first.batch->folder.name_for(first.entry());
    const std::string temporary = files_.temporary_name(folder.source_of(item.entry()));
    best_effort(to.remove_file(temporary));
    TRY(existing.link(first_name, to, temporary));
    item.entry().sum = first.entry().sum;
    const FileInfo written = to.info(temporary).value_or(FileInfo{});
    Result<> placed = fail("the first copy was replaced");
    const int64_t time = item.entry().info.modified;
    if (written.size == item.entry().info.size && has_time(written, time) &&
        (written.modified == time ||
         same_contents(TRY(Dir::open(folder.source)), item.entry().name, to, temporary))) {
      placed = files_.place(
          {to, temporary, to, folder.name_for(item.entry()), folder, item.entry(), written},
          recorder(item));
    }
    best_effort(
        to.remove_file(temporary));  // renaming onto another name of the same file leaves it
    return placed;
  }

  // The deepest first, since a mode may close a directory to its owner.
  void finish_directories() {
    std::map<size_t, std::vector<Target*>, std::greater<>> levels;
    for (auto& target : targets_) {
      if (!target.path.empty()) levels[target.depth].push_back(&target);
    }
    for (const auto& level : levels) {
      for (Target* target : level.second)
        start([this, target] { return finish_directory(*target); });
      pool_.finish();
    }
  }

  Result<> finish_directory(const Target& target) {
    const bool written_in =
        !target.batches.empty() || std::ranges::any_of(target.children, &Target::is_new);
    const bool synced =
        target.hidden_in != nullptr && target.hidden_in->sync_at_once && ranks_.size() == 1;
    const bool sync = options_.safety == Safety::durable && written_in && !synced;
    const bool set = target.info && (target.is_new || options_.update_directories);
    if (set) {
      const Fd directory = TRY(TRY(Dir::open(target.path)).open_file(".", O_RDONLY));
      FileInfo wanted = *target.info;
      if (is_plain(target)) wanted.mode = 0;
      if (const Folder& folder = target.batches.front().folder;
          options_.rights && options_.rights(folder).is_at_home)
        keep_directory_rights(directory.get(), target.path, folder.source, wanted);
      TRY(keep_attributes(directory.get(), target.path, wanted, options_.denied));
      if (sync && fsync(directory.get()) != 0 && errno != EINVAL)
        return cannot("write", target.path);
    } else if (sync) {
      TRY(TRY(Dir::open(target.path)).sync());
    }
    if (!options_.on_directory) return {};
    for (const auto& batch : target.batches)
      options_.on_directory(&batch.folder, target.path, target.is_new);
    if (target.batches.empty() && target.is_new) options_.on_directory(nullptr, target.path, true);
    return {};
  }

  const CopyOptions& options_;
  Meter& meter_;
  FileCopier files_;
  std::deque<Target> targets_;
  std::set<int> ranks_;
  int rank_ = *ranks_.begin();  // of the files that are being copied
  std::mutex mutex_;
  CopyReport report_;
  std::atomic<bool> failed_ = false;
  bool is_committed_ = !options_.commit;
  std::vector<std::pair<Item, Aside>> aside_;  // until then
  std::vector<Item> postponed_;                // their names were taken
  std::map<std::pair<uint32_t, uint64_t>, std::vector<Item>> hard_links_;
  Pool pool_;
};

}  // namespace

CopyReport copy_listing(Listing& listing, const CopyOptions& options, Meter& meter) {
  return Copy(listing, options, meter).run();
}

bool is_remote(std::string path) {
  for (;; path = std::string(parent_path(path))) {
    const auto directory = Dir::open(path);
    if (directory) return file_system_of(*directory).value_or(FileSystem{}).remote;
    if (path.size() <= 1) return false;
  }
}

int threads_for(int configured, const Strings& paths) {
  if (configured > 0) return configured;
  // Threads on a file server mostly wait for it, so their number has little to do with the cores.
  return std::ranges::any_of(paths, is_remote) ? 64 : 8;
}

}  // namespace stagehand
