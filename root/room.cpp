#include "root/room.hpp"

#include <algorithm>

#include "root/worker.hpp"
#include "store/cache_index.hpp"
#include "store/stores.hpp"
#include "store/trash.hpp"
#include "sys/file_system.hpp"
#include "sys/process.hpp"

namespace stagehand::root {
namespace {

class Disk {
 public:
  Disk(const Site& site, const std::string& node, const Dir& store) : site_(site), store_(store) {
    const uint32_t device = info_of(store.fd(), "").value_or(FileInfo{}).device;
    for (const auto& path : stores_of(site.config, node)) {
      const auto other = open_private(path, kStoreMode);
      if (other && info_of(other->fd(), "").value_or(FileInfo{}).device == device)
        stores_.push_back(other->path());
    }
  }

  // The trash is emptied first, so that its space counts as free.
  [[nodiscard]] FileSystem state() const {
    for (const auto& store : stores_) best_effort(empty_trash(store));
    return file_system_of(store_).value_or(FileSystem{});
  }

  [[nodiscard]] std::vector<CachedEntry> entries() const {
    std::vector<CachedEntry> all;
    for (const auto& store : stores_)
      std::ranges::move(cached_entries(store), std::back_inserter(all));
    std::ranges::sort(all, {}, &CachedEntry::used);
    return all;
  }

  [[nodiscard]] std::vector<Run> old_runs() const {
    std::vector<Run> all;
    for (const auto& store :
         site_.config.scratch.keep_held || site_.is_guessed ? Strings{} : stores_) {
      for (const auto& path : runs_in(store).value_or(Strings{})) {
        auto run = Run::load(path);
        if (run && run->is_user_told() &&
            run->was_held_for(
                std::max(site_.config.scratch.least_hold(), Seconds(run->keep.value_or(0)))))
          all.push_back(std::move(*run));
      }
    }
    std::ranges::sort(all, {}, &Run::held_since);
    return all;
  }

 private:
  const Site& site_;
  const Dir& store_;
  Strings stores_;
};

bool has_room(const FileSystem& disk, uint64_t needed) {
  return disk.free >= needed && !disk.out_of_inodes;
}

Result<> give_up(const Site& site, const Run& run, Milliseconds last_try) {
  const auto reply = send_errand(site, run, {Errand::conclude}, last_try);
  if (reply && reply->fate == Fate::discard) return discard_run(run);
  return expire(site, run, "since a job needed the room");
}

void clear_disk(const Site& site, const std::string& node, const Dir& store, uint64_t needed,
                Milliseconds last_try) {
  const Disk disk(site, node, store);
  const auto entries = disk.entries();
  const auto runs = disk.old_runs();
  uint64_t cached = 0;
  uint64_t held = 0;
  for (const auto& entry : entries) cached += entry.bytes + entry.bytes / 4 + kMebibyte;
  for (const auto& run : runs) held += disk_usage(run.path);

  if (disk.state().free + cached + held < needed) return;
  for (const auto& entry : entries) {
    if (!has_room(disk.state(), needed)) best_effort(evict(entry));
  }
  if (disk.state().free + held < needed) return;
  for (const auto& run : runs) {
    if (has_room(disk.state(), needed)) return;
    best_effort(give_up(site, run, last_try));
  }
  (void)disk.state();
}

}  // namespace

void make_room(const Site& site, const std::string& node, const std::string& store, uint64_t needed,
               Milliseconds limit) {
  const auto directory = Dir::open(store);
  const auto before = directory.and_then(file_system_of);
  if (!before || has_room(*before, needed)) return;
  // Deleting millions of files may take longer than the caller has.
  best_effort(run_forked(
      [&]() -> Result<std::string> {
        clear_disk(site, node, *directory, needed, std::min<Milliseconds>(limit / 4, 60s));
        return "";
      },
      limit));
}

Result<> expire(const Site& site, const Run& run, const std::string& why) {
  // Without the account, no last try has been made. The errand below cannot show that, since a
  // lookup that hangs and a home that hangs both leave it without an answer.
  if (!site.is_own && !account_of(run.identity.user)) return cannot("remove", run.path, EBUSY);
  const std::string message = text("the results held on {} were removed {}", run.node, why);
  // The results' time is up, so they stay only if the user's side says that it is fetching them.
  const auto reply = send_errand(site, run, {Errand::expire, message}, 10s);
  if (reply && reply->fate == Fate::hold) {
    return cannot("remove", run.path, EBUSY);
  }
  report(run.job, run.node, message);
  return discard_run(run);
}

}  // namespace stagehand::root
