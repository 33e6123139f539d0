#include "root/gc.hpp"

#include <unistd.h>

#include <algorithm>
#include <ctime>

#include "job/held_notes.hpp"
#include "job/own_scratch.hpp"
#include "root/close.hpp"
#include "store/cache_index.hpp"
#include "store/keeping.hpp"
#include "sys/file_system.hpp"
#include "sys/lock.hpp"
#include "sys/messages.hpp"
#include "sys/path.hpp"
#include "sys/remove_tree.hpp"

namespace stagehand {
namespace {

int64_t boot_time() {
  timespec up{};
  clock_gettime(CLOCK_BOOTTIME, &up);
  return wall_clock() - up.tv_sec * kNanosecondsASecond - up.tv_nsec;
}

enum class Chore : uint8_t { leave, finish, expire };

// `active` is empty if the controller could not be asked.
Chore chore_for(const Run& run, const std::optional<ActiveJobs>& active, Seconds keep_held) {
  const bool is_active = active && active->contains(run.job);
  if (run.held_since != 0) {
    // A requeued job is writing the same names now. Its results should be the ones that get them.
    if (is_active) return Chore::leave;
    return run.was_held_for(keep_held) ? Chore::expire : Chore::finish;
  }
  if (active) return is_active ? Chore::leave : Chore::finish;
  return !run.is_indexed() && run.created < boot_time() ? Chore::finish : Chore::leave;
}

Result<> expire(const Run& run, const Config& config) {
  const std::string message =
      text("the results held on {} were removed after scratch.keep_held ({})", run.node,
           format_time(config.scratch.keep_held));
  tell_syslog(Urgency::problem, text("job {}: {}", run.job, message));
  best_effort(as_user(run, config, 10s, [&](const Job& job) -> Result<std::string> {
    if (job.workspace.user_owns_scratch()) best_effort(remove_own_scratch(job.workspace));
    remove_held_note(job.workspace);
    speak_to_job(job.context());
    say(message);
    return "";
  }));
  return discard_run(run);
}

// What the epilog would have removed, once the job's last run is out of it.
void remove_index(const Run& run) {
  const std::string path(parent_path(run.index));
  const auto index = Dir::open(path);
  if (!index || index->names().value_or(Strings{}) != Strings{".lock"}) return;
  best_effort(index->remove_file(".lock"));
  rmdir(path.c_str());
}

Result<std::string> do_chore(Run& run, Chore chore, const Config& config) {
  if (chore == Chore::leave) return run.held_since == 0 ? "running" : "held";
  const bool was_indexed = run.is_indexed();
  const Fate fate =
      TRY(finish_run(run, config, {config.transfer.epilog_limit}, Clock::now(), std::nullopt));
  if (was_indexed) remove_index(run);
  if (fate == Fate::removed) return "delivered";
  if (chore != Chore::expire) return "held";
  // Its user may be fetching it at this moment.
  const auto idle = as_user(run, config, 10s, [](const Job& job) {
    return job.workspace.lock(Waiting::give_up).map([](const Fd&) { return std::string(); });
  });
  if (!idle && idle.error().code == EWOULDBLOCK) return "held";
  TRY(expire(run, config));
  return "expired";
}

}  // namespace

std::vector<Collected> collect(const Config& config, const std::string& node,
                               const std::function<std::optional<ActiveJobs>()>& ask_active) {
  std::vector<Run> runs;
  std::vector<Fd> locks;
  Strings stores;
  for (const auto& path : stores_of(config, node)) {
    if (!is_directory(path)) continue;
    const auto store = open_private(path, kStoreMode);
    auto lock = store ? lock_file(*store, ".gc") : Failure(store.error());
    if (!lock) continue;
    locks.push_back(std::move(*lock));
    stores.push_back(store->path());
    const bool shared = file_system_of(*store).value_or(FileSystem{}).remote;
    for (auto& run : runs_in(real_path(store->path()).value_or(path))) {
      if (!shared || run.node == node) runs.push_back(std::move(run));
    }
  }
  std::ranges::sort(runs, {}, &Run::created);
  const auto active = runs.empty() ? std::nullopt : ask_active();
  std::vector<Collected> report;
  for (const auto& listed : runs) {
    auto run = Run::load(listed.path);  // its epilog may have ended meanwhile
    if (!run) continue;
    const Chore chore = chore_for(*run, active, config.scratch.keep_held);
    const auto outcome = do_chore(*run, chore, config);
    report.push_back({*run, outcome.value_or("failed"), outcome ? "" : outcome.error().message});
  }
  for (const auto& store : stores) {
    trim_cache(real_path(store).value_or(store), config.cache_size);
    best_effort(empty_trash(store));
  }
  return report;
}

}  // namespace stagehand
