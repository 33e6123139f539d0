#include "root/open.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "root/gc.hpp"
#include "root/lists.hpp"
#include "root/quota.hpp"
#include "root/room.hpp"
#include "slurm/private_directories.hpp"
#include "store/cache_entry.hpp"
#include "store/counters.hpp"
#include "store/keeping.hpp"
#include "store/phase.hpp"
#include "store/reservation.hpp"
#include "store/stores.hpp"
#include "sys/lock.hpp"
#include "sys/path.hpp"
#include "sys/replace_file.hpp"

namespace stagehand::root {
namespace {

// Slurm tells a batch step its restart count only later, and S_SLURM_RESTART_COUNT is always 0.
constexpr int64_t kUnknownRestarts = -1;

// A run that the index lists and that cannot be read is an error: a second one would hide its
// files.
Result<std::optional<Run>> find_run(const Dir& index, const JobOnNode& job,
                                    std::string_view owner) {
  const auto path = TRY(if_present(index.read_link(std::string(owner))));
  if (!path || !TRY(if_present(info_of(*path)))) return std::nullopt;
  Run run = TRY(Run::load(*path));
  if (run.identity.user != job.identity.user || run.is_held()) return std::nullopt;
  // A requeued job must not join a run whose epilog never came.
  if (run.restarts != kUnknownRestarts && run.restarts < job.restarts.value_or(0))
    return std::nullopt;
  return run;
}

// Each file gets a line, since cleaners take empty files.
Result<> give_file(const Dir& directory, const std::string& name, const std::string& line,
                   const Identity& user, mode_t mode = 0600) {
  const Fd file = TRY(directory.open_file(name, O_WRONLY | O_CREAT | O_EXCL, mode));
  TRY(write_all(file.get(), line, directory.path_of(name)));
  if (fchown(file.get(), user.user, user.group) != 0)
    return cannot("make the user the owner of", directory.path_of(name));
  return {};
}

// Frees ROOT/NAME, unless a live run has it: another step's, or another node's in a shared root.
// Two records never claim one name, since an inode number alone would not tell their scratches
// apart.
Result<bool> free_name(const Dir& root, const std::string& name, const Run& wanting) {
  for (const auto& path : TRY(runs_in(root.path_of(kStoreName), wanting.job))) {
    if (path == wanting.path) continue;
    auto other = Run::load(path);
    if (!other) return false;
    const auto is_moved = [&] { return is_directory(join_path(path, kHeldName)); };
    if (other->given && base_name(*other->given) == name && !other->is_held()) return false;
    if (base_name(other->scratch) != name || is_moved()) continue;
    if (other->node != wanting.node) return false;
    if (read_run_state(path).value_or(RunState{}).phase == Phase::released) {
      TRY(discard_run(*other));
      continue;
    }
    // If the node went down under the other run, gc delivers its results.
    if (!other->is_indexed() && !is_alive(path).value_or(false)) best_effort(hold_run(*other));
    if (!is_moved()) return false;
  }
  return true;
}

// The site's Prolog may have made or mounted a scratch for the job's user. A mount cannot be
// moved, so the user owns that one. Anything else that has the name is neither used nor deleted.
Result<bool> adopt(const Dir& root, const std::string& name, Run& run) {
  const auto there = TRY(if_present(root.info(name)));
  if (!there) return false;
  const auto directory = root.child(name);
  const FileInfo info = directory ? TRY(info_of(directory->fd(), name)) : *there;
  const bool is_mount = info.device != TRY(info_of(root.fd(), root.path())).device;
  Strings names = directory ? directory->names().value_or(Strings{"?"}) : Strings{"?"};
  if (is_mount) std::erase(names, "lost+found");
  if (info.owner != run.identity.user || !names.empty()) {
    if (!is_mount && !root.remove_empty(name)) TRY(root.rename(name, root, found_name(name)));
    return false;
  }
  if (fchmodat(directory->fd(), ".", 0700, 0) != 0) return cannot("close", root.path_of(name));
  if (is_mount) run.given = root.path_of(name);
  if (!is_mount) run.scratch = root.path_of(name);
  run.scratch_inode = info.inode;
  return true;
}

Result<> make_scratch(const Dir& root, Run& run) {
  const std::string plain = std::to_string(run.job);
  const std::string longer = text("{}.{}", plain, run.owner == kWholeJob ? run.node : run.owner);
  for (const auto& name : {plain, longer, text("{}.{}", plain, random_token())}) {
    if (!TRY(free_name(root, name, run))) continue;
    if (TRY(adopt(root, name, run))) return {};
    const auto made = make_for_user(root, name, run.identity);
    if (!made && made.error().code == EEXIST) continue;
    if (!made) return Failure(made.error());
    run.scratch = root.path_of(name);
    run.scratch_inode = made->inode;
    return {};
  }
  return cannot("create", root.path_of(plain), EEXIST);
}

// What all runs on the node share.
Result<> make_parts(const Dir& store, const Identity& user) {
  if (store.make_child(kSlotsName, 0700)) fchmodat(store.fd(), kSlotsName, 01777, 0);
  const Dir cache = TRY(open_private(store, kCacheName, 0711));
  const std::string own = std::to_string(user.user);
  if (!cache.contains(own)) TRY(make_for_user(cache, own, user));
  return {};
}

Result<Opening> make_run(const Site& site, const Dir& store, const Dir* root, Run run) {
  make_room(site, run.node, store.path(), kMebibyte, 20s);
  const Fd lock = TRY(lock_file(store, kLockName));
  TRY(make_parts(store, run.identity));
  best_effort(close_to_others(store));
  const Dir directory = TRY(open_private(store, RunName{run.job, run.node}.spelled(), 0711));
  run.path = directory.path();
  const auto fill = [&]() -> Result<Opening> {
    TRY(give_file(directory, kAliveName, "\n", run.identity));
    TRY(give_file(directory, kReservationName, encode_record(Reservation{}), run.identity, 0644));
    Fd alive = TRY(keep_alive(run.path));
    TRY(make_for_user(directory, kWorkName, run.identity));
    const Dir work = TRY(directory.child(kWorkName));
    TRY(give_file(work, kPhaseName, encode_record(RunState{}), run.identity));
    TRY(give_file(work, kWorkLockName, "\n", run.identity));
    if (root != nullptr) TRY(make_scratch(*root, run));
    if (const auto limited =
            site.limit > 0 && !run.scratch.empty() ? limit_scratch(run, site.limit) : Result<>{};
        !limited)
      report(run.job, run.node, "scratch.limit has no effect: " + limited.error().message);
    TRY(run.save());
    TRY(enter_in_lists(store, run));
    if (symlink(run.path.c_str(), run.index.c_str()) != 0) return cannot("create", run.index);
    return Opening{{run.path, run.owner, true}, std::move(alive)};
  };
  auto opening = fill();
  if (!opening) best_effort(discard_run(run));
  return opening;
}

Result<Opening> make_run_in(const std::string& root_name, const Site& site,
                            const PrivateDirectories& hidden, const Run& run) {
  const std::string named = store_of(root_name, site.config, run.node);
  if (hidden.hold(named)) return fail("{} is in a directory that Slurm hides from jobs", named);
  if (root_name == kTmpdirRoot) {
    return make_run(site, TRY(open_private(named, kStoreMode)), nullptr, run);
  }
  const Dir root = TRY(Dir::open(TRY(real_path(for_node(root_name, run.node)))));
  // Without the sticky bit, users could rename each other's scratch, and root's records.
  const FileInfo info = TRY(info_of(root.fd(), root.path()));
  if (info.others_can_write() && (info.mode & S_ISVTX) == 0 &&
      fchmodat(root.fd(), ".", info.permissions() | S_ISVTX, 0) != 0) {
    return cannot("set the sticky bit of", root.path());
  }
  const Dir store = TRY(open_private(root, kStoreName, kStoreMode));
  best_effort(remember_store(store.path(), site.config, run.node));
  return make_run(site, store, &root, run);
}

Result<Opening> make_first_usable(const JobOnNode& job, const Site& site, const Dir& index) {
  best_effort(index.remove_file(job.owner));
  TRY(site.keep_for(job));
  const Run wanted{.path = "",
                   .job = job.job,
                   .node = job.node,
                   .owner = job.owner,
                   .identity = job.identity,
                   .asked = job.asked,
                   .index = index.path_of(job.owner),
                   .restarts = job.is_batch ? kUnknownRestarts : job.restarts.value_or(0),
                   .created = wall_clock(),
                   .cluster = job.slurm_conf,
                   .keep = site.config.scratch.least_hold().count()};
  const PrivateDirectories hidden(job.slurm_conf, job.node);
  Strings reasons;
  for (const auto& root : site.config.scratch.roots) {
    auto opening = make_run_in(root, site, hidden, wanted);
    if (opening || site.is_own) return opening;
    reasons.push_back(opening.error().message);
  }
  best_effort(count_failed_start(for_node(site.config.scratch.state_dir, job.node)));
  return fail("no scratch root on {} is usable ({}); ask an admin to check scratch.roots in {}",
              job.node, join(reasons, "; "), site.config.path);
}

}  // namespace

Result<Opening> open_run(const JobOnNode& job) {
  if (job.owner != kWholeJob && !to_integer(job.owner)) {
    return fail("{} does not name a step", excerpt(job.owner));
  }
  const auto site = Site::to_open(job);
  // No timer clears up after "stagehand run", so each new one does.
  if (GcReply unread; site && site->is_own) collect(*site, job.node, unread);
  const Dir index = TRY(open_private(TRY(open_private(job.run_dir, 0700)),
                                     std::string(base_name(job.index_path())), 0700));
  const Fd lock = TRY(lock_file(index, kLockName));
  // A batch script is always the first step, so a run that it finds is stale.
  if (!job.is_batch) {
    auto found = TRY(find_run(index, job, kWholeJob));
    if (!found || (job.owner != kWholeJob && !found->asked))
      found = TRY(find_run(index, job, job.owner));
    if (found) return Opening{{found->path, found->owner, false}};
  }
  if (!site) return Failure(site.error());
  if (!job.asked && !site->config.scratch.always) return Opening{};
  return make_first_usable(job, *site, index);
}

}  // namespace stagehand::root
