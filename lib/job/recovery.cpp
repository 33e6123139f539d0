#include "job/recovery.hpp"

#include <unistd.h>

#include "job/held_notes.hpp"
#include "job/lifecycle.hpp"
#include "job/messages.hpp"
#include "slurm/slurm_command.hpp"
#include "stage/migration.hpp"
#include "stage/records.hpp"
#include "store/stores.hpp"
#include "sys/messages.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

// In a root that anyone can write, someone else may have made the store.
Result<bool> is_ours(const std::string& run) {
  const auto directory = TRY(if_present(info_of(run, Links::keep)));
  if (!directory || (directory->owner != 0 && directory->owner != getuid())) return false;
  for (const char* part : {kWorkName, kHeldName}) {
    if (const auto info = TRY(if_present(info_of(join_path(run, part), Links::keep))))
      return info->owner == getuid();
  }
  return Run::load(run).value_or(Run{}).identity.user == getuid();
}

Result<> check_ended(const std::string& path, uint32_t job) {
  const auto run = Run::load(path);
  if (run && run->is_held()) return {};
  const auto alive = is_alive(path);
  const bool is_standalone = path_below(own_store(), path).has_value();
  if (!alive.value_or(false) &&
      (is_standalone || !TRY(ask_if_active(job, run.value_or(Run{}).cluster.value_or("")))))
    return {};
  return fail("job {} has not ended; try again when it has", job);
}

// With no context, only the place of the scratch is still known.
Result<> make_up_context(Workspace& workspace, const Error& damage, const std::string& directory) {
  if (directory.empty()) {
    return fail(
        "{}; stagehand does not know where the files should go, so name a directory with --to",
        damage.message);
  }
  workspace.context.origin = directory;
  workspace.context.started = wall_clock();
  if (recall_layout(workspace) || is_directory(workspace.held_path())) return {};
  return fail("{}; look for the files in a directory {} in the node's scratch", damage.message,
              workspace.context.job);
}

// With no index, the job's deletions and renames are not known.
Result<> check_indexes(const Workspace& workspace) {
  Index index(index_path(workspace));
  TRY(load_index(workspace, index));
  for (size_t place = 0; place < workspace.context.layout.cached.size(); ++place)
    TRY(Index(index_path(workspace, place)).load());
  return {};
}

Result<Recovered> recover_run(const Recovery& recovery, const std::string& path) {
  const auto is_spent = [](const Result<RunState>& state) {
    return state && !may_have_results(state->phase);
  };
  if (!TRY(is_ours(path)) || is_spent(read_run_state(path))) return Recovered::nothing_held;
  TRY(check_ended(path, recovery.job));
  if (!is_directory(join_path(path, kWorkName))) {
    return fail("the job's own records are lost; copy its files from {} on {}",
                join_path(path, kHeldName), recovery.node);
  }
  Workspace workspace = TRY(Workspace::open(path));
  const Fd lock = TRY(workspace.lock());
  const auto state = recall(workspace);
  if (is_spent(state)) return Recovered::nothing_held;
  if (const auto loaded = workspace.load(); !loaded)
    TRY(make_up_context(workspace, loaded.error(), recovery.directory));
  if (!TRY(workspace.has_scratch())) {
    if (state && state->phase == Phase::returned) return Recovered::nothing_held;
    return fail("the scratch of job {}, {}, has been removed or replaced", recovery.job,
                workspace.scratch());
  }
  umask(workspace.context.umask);
  const auto indexed = check_indexes(workspace);
  if (!indexed && recovery.directory.empty())
    return fail(
        "{}; stagehand does not know what the job has changed or deleted, so name a directory for "
        "all of its files with --to",
        indexed.error().message);
  DeliveryRule rule = final_rule(workspace.context, Verify::destination, Unlisted::bring);
  rule.everything = rule.everything || !state;
  rule.elsewhere = recovery.directory;
  rule.without_index = !indexed;
  const Delivery delivery = deliver(
      {.workspace = workspace, .config = recovery.config, .stop = recovery.stop, .is_late = true},
      rule);
  report_delivery(workspace.context, delivery, false);
  for (const auto& error : delivery.problems.first) complain(error.message);
  if (decide(Phase::held, delivery) == Fate::hold) return Recovered::not_all;
  if (delivery.returned.files == 0) say("all results had been returned already");
  best_effort(release(workspace));
  remove_held_note(workspace);
  return Recovered::all;
}

}  // namespace

Recovered recover(const Recovery& recovery) {
  Recovered worst = Recovered::nothing_held;
  const auto count = [&](const Result<Recovered>& outcome) {
    if (!outcome) complain(outcome.error().message);
    worst = std::max(worst, outcome.value_or(Recovered::not_all));
  };
  for (const auto& store : recovery.stores) {
    const auto runs = runs_in(store, recovery.job);
    if (!runs) count(Failure(runs.error()));
    for (const auto& path : runs.value_or(Strings{})) {
      if (RunName::of(path)->node == recovery.node) count(recover_run(recovery, path));
    }
  }
  return worst;
}

}  // namespace stagehand
