#include "root/open.hpp"

#include <unistd.h>

#include <algorithm>

#include "slurm/private_directories.hpp"
#include "stage/workspace.hpp"
#include "store/cache_entry.hpp"
#include "store/cache_index.hpp"
#include "store/keeping.hpp"
#include "sys/lock.hpp"
#include "sys/path.hpp"
#include "sys/replace_file.hpp"

namespace stagehand {
namespace {

constexpr const char* kLockName = ".lock";
// Slurm tells a batch step its restart count only later, and S_SLURM_RESTART_COUNT is always 0.
constexpr int64_t kUnknownRestarts = -1;

std::optional<Run> find_run(const Dir& index, const JobOnNode& job, std::string_view owner) {
  auto run = index.read_link(std::string(owner)).and_then(Run::load);
  if (!run || run->identity.user != job.identity.user || run->held_since != 0) return std::nullopt;
  // A requeued job must not join a run whose epilog never came.
  if (run->restarts != kUnknownRestarts && run->restarts < job.restarts) return std::nullopt;
  return std::move(*run);
}

// Makes a directory for the user. It is opened before it is given away, and must be the one that
// root has just made: the parent may be writable by anyone.
Result<FileInfo> make_for_user(const Dir& parent, const std::string& name, const Identity& user) {
  TRY(parent.make_child(name, 0700));
  const Fd made = TRY(parent.open_file(name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
  const FileInfo info = TRY(info_of(made.get(), name));
  if (info.owner != geteuid() || (info.mode & 0077U) != 0 ||
      !TRY(TRY(parent.child(name)).names()).empty() || !TRY(parent.info(name)).same_file(info)) {
    return fail("{} was replaced while it was being made", parent.path_of(name));
  }
  // The setgid bit of a root would give results a group that their destination should decide.
  if (fchmod(made.get(), 0700) != 0 || fchown(made.get(), user.user, user.group) != 0) {
    return cannot("give the user", parent.path_of(name));
  }
  return info;
}

// Frees ROOT/NAME, unless a live run has it: another step's, or another node's in a shared root.
Result<bool> free_name(const Dir& root, const std::string& name, const Run& wanting) {
  if (!root.contains(name)) return true;
  for (auto& other : runs_in(root.path_of(kStoreName), wanting.job)) {
    if (other.held_since != 0 || other.scratch != root.path_of(name)) continue;
    if (other.node != wanting.node) return false;
    if (!other.is_indexed()) {
      TRY(hold_run(other));  // the node went down under it; gc delivers it
    } else if (was_released(other)) {
      TRY(discard_run(other));
    } else {
      return false;
    }
  }
  // What someone else made is neither used nor deleted.
  if (root.contains(name) && !root.remove_empty(name)) {
    TRY(root.rename(name, root, found_name(name)));
  }
  return true;
}

Result<> make_scratch(const Dir& root, Run& run) {
  const std::string plain = std::to_string(run.job);
  const std::string longer = text("{}.{}", plain, run.owner == kWholeJob ? run.node : run.owner);
  for (const auto& name : {plain, longer, text("{}.{}", plain, random_token())}) {
    if (!TRY(free_name(root, name, run))) continue;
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
Result<> furnish(const Dir& store, const Identity& user) {
  if (store.make_child(kSlotsName, 0700)) fchmodat(store.fd(), kSlotsName, 01777, 0);
  const Dir cache = TRY(open_private(store, kCacheName, 0711));
  const std::string own = std::to_string(user.user);
  if (!cache.contains(own)) TRY(make_for_user(cache, own, user));
  return {};
}

Result<Run> make_run(const Dir& store, const Dir* root, Run run) {
  const Fd lock = TRY(lock_file(store, kLockName));
  TRY(furnish(store, run.identity));
  const Dir directory = TRY(open_private(store, run.new_name(), 0711));
  run.path = directory.path();
  const auto fill = [&]() -> Result<> {
    TRY(make_for_user(directory, kWorkName, run.identity));
    if (root != nullptr) TRY(make_scratch(*root, run));
    return run.save();
  };
  if (const auto filled = fill(); !filled) {
    best_effort(discard_run(run));
    return Failure(filled.error());
  }
  return run;
}

Result<Run> make_run_in(const std::string& root_name, const Config& config,
                        const PrivateDirectories& hidden, const Run& run) {
  const std::string store = store_of(root_name, config, run.node);
  if (hidden.hold(store)) return fail("{} is in a directory that Slurm hides from jobs", store);
  if (root_name == kTmpdirRoot) {
    return make_run(TRY(open_private(store, kStoreMode)), nullptr, run);
  }
  const Dir root = TRY(Dir::open(TRY(real_path(for_node(root_name, run.node)))));
  // Without the sticky bit, users could rename each other's scratch, and root's records.
  const FileInfo info = TRY(info_of(root.fd(), root.path()));
  if ((info.mode & (S_IWGRP | S_IWOTH)) != 0 && (info.mode & S_ISVTX) == 0 &&
      fchmodat(root.fd(), ".", info.permissions() | S_ISVTX, 0) != 0) {
    return cannot("set the sticky bit of", root.path());
  }
  return make_run(TRY(open_private(root, kStoreName, kStoreMode)), &root, run);
}

Result<Run> make_first_usable(const JobOnNode& job, const Config& config, const Dir& index) {
  const std::string& link = job.owner;
  best_effort(index.remove_file(link));
  const Run wanted{.path = "",
                   .job = job.job,
                   .node = job.node,
                   .owner = job.owner,
                   .identity = job.identity,
                   .asked = job.asked,
                   .index = index.path_of(link),
                   .restarts = job.is_batch ? kUnknownRestarts : job.restarts,
                   .created = wall_clock()};
  const PrivateDirectories hidden(job.slurm_conf, job.node);
  Strings reasons;
  for (const auto& root : config.scratch.roots) {
    auto run = make_run_in(root, config, hidden, wanted);
    if (run) {
      TRY(index.make_link(link, run->path));
      stand_by_to_evict(*run);
      return run;
    }
    reasons.push_back(run.error().message);
  }
  return fail("no scratch root on {} is usable ({}); ask an admin to check scratch.roots in {}",
              job.node, join(reasons, "; "), config.path);
}

}  // namespace

Result<std::optional<OpenedRun>> open_run(const JobOnNode& job) {
  if (job.owner != kWholeJob && !to_integer(job.owner)) {
    return fail("{} does not name a step", excerpt(job.owner));
  }
  const Dir index = TRY(open_private(TRY(open_private(job.run_dir, 0700)),
                                     std::string(base_name(job.index_path())), 0700));
  const Fd lock = TRY(lock_file(index, kLockName));
  // A batch script is always the first step, so a run that it finds is stale.
  if (!job.is_batch) {
    auto found = find_run(index, job, kWholeJob);
    if (!found || (job.owner != kWholeJob && !found->asked))
      found = find_run(index, job, job.owner);
    if (found) return OpenedRun{std::move(*found), false};
  }
  const Config config = TRY(load_config(job.config_path));
  if (!job.asked && !config.scratch.always) return std::nullopt;
  return OpenedRun{TRY(make_first_usable(job, config, index)), true};
}

std::vector<Run> indexed_runs(const JobOnNode& job) {
  std::vector<Run> runs;
  const auto index = Dir::open(job.index_path());
  if (!index) return runs;
  for (const auto& name : index->names().value_or(Strings{})) {
    if (auto run = index->read_link(name).and_then(Run::load)) runs.push_back(std::move(*run));
  }
  std::ranges::sort(runs, {}, &Run::created);
  return runs;
}

}  // namespace stagehand
