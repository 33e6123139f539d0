#include "store/keeping.hpp"

#include <unistd.h>

#include "store/stores.hpp"
#include "store/trash.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

// In a root that anyone can write, the scratch's name may stand for something else by now, which is
// left alone.
Result<> take_scratch(const Run& run) {
  if (run.scratch_owner() == ScratchOwner::user) return {};
  const Dir directory = TRY(Dir::open(run.path));
  if (directory.contains(kHeldName)) return {};
  const Dir root = TRY(Dir::open(path_above(run.path, 2)));
  const std::string name(base_name(run.scratch));
  const auto is_ours = [&](const Result<FileInfo>& info) {
    return info && info->is_directory() && info->inode == run.scratch_inode &&
           info->owner == run.identity.user;
  };
  const auto there = TRY(if_present(root.info(name)));
  if (!there || !is_ours(*there)) return {};
  TRY(root.rename(name, directory, kHeldName));
  if (is_ours(directory.info(kHeldName))) return {};
  return directory.rename(kHeldName, root, found_name(name));
}

void unlist(const Run& run) {
  if (run.is_indexed()) unlink(run.index.c_str());
  unlink(
      text("{}/{}/{}", parent_path(run.path), kPromisesName, digest(base_name(run.path))).c_str());
}

}  // namespace

Result<> hold_run(Run& run) {
  // A scratch that cannot be moved is held where it is.
  auto taken = take_scratch(run);
  // The user may have opened the scratch to others while the job ran.
  if (const auto held =
          Dir::open(run.path).and_then([](const Dir& d) { return d.child(kHeldName); })) {
    fchmodat(held->fd(), ".", 0700, 0);
  }
  if (!run.is_held()) {
    run.held_since = wall_clock();
    TRY(run.save());
  }
  unlist(run);
  return taken;
}

Result<> discard_run(const Run& run) {
  TRY(take_scratch(run));
  unlist(run);
  return discard_record(run.path, run.identity.user);
}

// The user's link goes first, since gc would not find one that a kill had left behind.
Result<> discard_record(const std::string& run, uid_t user) {
  const std::string store(parent_path(run));
  const std::string name(base_name(run));
  unlink(text("{}/{}/{}/{}", store, kUsersName, user, name).c_str());
  return throw_away(store, TRY(Dir::open(store)), name);
}

}  // namespace stagehand
