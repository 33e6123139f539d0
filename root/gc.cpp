#include "root/gc.hpp"

#include <unistd.h>

#include <algorithm>

#include "root/close.hpp"
#include "root/lists.hpp"
#include "root/room.hpp"
#include "root/worker.hpp"
#include "slurm/slurm_command.hpp"
#include "store/cache_entry.hpp"
#include "store/cache_index.hpp"
#include "store/phase.hpp"
#include "store/stores.hpp"
#include "store/trash.hpp"
#include "sys/file_system.hpp"
#include "sys/lock.hpp"
#include "sys/messages.hpp"
#include "sys/path.hpp"
#include "sys/remove_tree.hpp"

namespace stagehand::root {
namespace {

// The epilog would have removed the job's index, once its last run was out of it.
void remove_index(const Run& run) {
  const std::string path(parent_path(run.index));
  const auto names = names_in(path);
  if (!names || !std::ranges::all_of(*names, [](const auto& name) { return name[0] == '.'; }))
    return;
  best_effort(Dir::open(path).and_then(remove_contents));
  rmdir(path.c_str());
}

class Collector {
 public:
  Collector(const Site& site, GcReply& reply) : site_(site), reply_(reply) {}

  Result<std::string> tend(Run& run) {
    const std::optional<bool> active = is_active(run);
    // A held run's job may have been requeued. Its new run writes the same names, and has priority.
    if (active.value_or(!run.is_held())) return run.is_held() ? "held" : "running";
    const bool was_indexed = run.is_indexed();
    const ErrandReply closed = TRY(close(run));
    if (was_indexed) remove_index(run);
    if (closed.fate == Fate::discard) return "delivered";
    const ScratchSettings& scratch = site_.config.scratch;
    if (!(scratch.keep_held || closed.scratch_is_missing) ||
        !run.was_held_for(scratch.least_hold()))
      return "held";
    const auto expired =
        expire(site_, run, text("after scratch.keep_held ({})", format_time(scratch.least_hold())));
    if (!expired && expired.error().code != EBUSY) return Failure(expired.error());
    return expired ? "expired" : "held";
  }

  // Only a try shows whether results can be delivered.
  std::string foresee(const Run& run) {
    if (is_active(run).value_or(!run.is_held())) return run.is_held() ? "held" : "running";
    const auto state = read_run_state(run.path);
    if (state && !may_have_results(state->phase)) return "would be removed";
    const ScratchSettings& scratch = site_.config.scratch;
    const bool expires = scratch.keep_held && run.was_held_for(scratch.least_hold());
    return expires ? "would be delivered, or else deleted" : "would be delivered, or else held";
  }

  // Without the record, root knows neither the user nor the scratch, so only the run's directory
  // can go.
  static Result<std::string> tend_damaged(const std::string& path, uid_t user, const Error& damage,
                                          Acting acting) {
    const auto state = read_run_state(path);
    if (!state || may_have_results(state->phase) || is_alive(path).value_or(true)) {
      return fail("{}; its scratch is held where it is", damage.message);
    }
    if (acting == Acting::dry_run) return "would be removed";
    TRY(discard_record(path, user));
    return "delivered";
  }

 private:
  // Whether the run's job is still going; nothing, if that cannot be told.
  std::optional<bool> is_active(const Run& run) {
    const auto alive = is_alive(run.path);
    if (alive && (*alive || site_.is_own)) return *alive;
    if (!site_.is_own) {
      const auto active = ask_if_active(run.job, run.cluster.value_or(""));
      if (active) return *active;
      add_once(reply_.warnings, "gc cleans up only the jobs that started before the last boot: " +
                                    active.error().message);
    }
    if (run.created < boot_time() && (site_.is_own || !run.is_indexed())) return false;
    return std::nullopt;
  }

  // With no scheduler to end them, the programs of a killed "stagehand run" may still be writing.
  // So its results wait where they are, for "stagehand recover".
  Result<ErrandReply> close(Run& run) {
    const auto state = read_run_state(run.path);
    if (!site_.is_own ||
        (state && (state->phase == Phase::returned || !may_have_results(state->phase)))) {
      return close_run(site_, run, {{site_.is_own ? 10s : site_.config.transfer.epilog_limit}});
    }
    if (run.is_held()) return ErrandReply{};
    TRY(hold_run(run));
    return send_errand(site_, run, {Errand::announce, "'stagehand run' was killed"}, 10s);
  }

  const Site& site_;
  GcReply& reply_;
};

// A run that is being made has no record yet, so this waits for the store's lock.
Result<Strings> list_runs(const Dir& store, const std::string& node) {
  const auto lock = lock_file(store, kLockName);
  if (!lock && lock.error().code != ENOSPC) return Failure(lock.error());
  Strings runs = TRY(runs_in(store.path()));
  if (TRY(file_system_of(store)).remote) {
    std::erase_if(runs, [&](const std::string& path) { return RunName::of(path)->node != node; });
  }
  return runs;
}

}  // namespace

void collect(const Site& site, const std::string& node, GcReply& reply, Acting acting) {
  const bool is_dry = acting == Acting::dry_run;
  Strings stores;
  std::vector<std::pair<int64_t, std::string>> oldest_first;
  for (const auto& named : stores_of(site.config, node)) {
    const auto store = open_private(named, kStoreMode);
    const auto paths = store.and_then([&](const Dir& opened) { return list_runs(opened, node); });
    if (!paths) {
      tell_syslog(Urgency::problem, paths.error().message);
      add_once(reply.warnings, paths.error().message);
      continue;
    }
    stores.push_back(store->path());
    if (const auto lock = lock_file(*store, kLockName); lock && !is_dry)
      best_effort(close_to_others(*store));
    for (const auto& path : *paths)
      oldest_first.emplace_back(Run::load(path).value_or(Run{}).created, path);
  }
  std::ranges::sort(oldest_first);
  for (const auto& [created, path] : oldest_first) {
    // The run's epilog may have ended meanwhile, and nodes on one host may share a store.
    if (!is_directory(path) || std::ranges::count(reply.runs, path, &Collected::record) > 0)
      continue;
    const RunName name = *RunName::of(path);
    const uid_t user = info_of(join_path(path, kWorkName), Links::keep).value_or(FileInfo{}).owner;
    auto run = Run::load(path);
    const auto outcome = !run     ? Collector::tend_damaged(path, user, run.error(), acting)
                         : is_dry ? Collector(site, reply).foresee(*run)
                                  : Collector(site, reply).tend(*run);
    if (!outcome && !is_dry) report(name.job, name.node, outcome.error().message);
    reply.runs.push_back({path, name.job, name.node, user, outcome.value_or("failed"),
                          outcome ? "" : outcome.error().message});
  }
  for (const auto& store : site.is_own ? Strings{} : stores) {
    for (const auto& entry : trim_cache(store, site.config.cache_size, acting))
      add_once(reply.evictions, text("{}/{}/{}/{} ({})", store, kCacheName, entry.user, entry.key,
                                     format_size(entry.bytes)));
    if (const auto emptied = is_dry ? Result<>{} : empty_trash(store); !emptied)
      tell_syslog(Urgency::problem, emptied.error().message);
  }
}

}  // namespace stagehand::root
