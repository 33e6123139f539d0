#include "store/keeping.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include "sys/path.hpp"
#include "sys/process.hpp"
#include "sys/remove_tree.hpp"
#include "sys/replace_file.hpp"

namespace stagehand {
namespace {

constexpr const char* kTrashName = "trash";

// In a root that anyone can write, the name may stand for something else by now. That is left.
Result<> take_scratch(const Run& run) {
  if (run.scratch.empty()) return {};
  const Dir directory = TRY(Dir::open(run.path));
  if (directory.contains(kHeldName)) return {};
  const Dir root = TRY(Dir::open(std::string(parent_path(run.scratch))));
  const std::string name(base_name(run.scratch));
  const auto is_ours = [&](const Result<FileInfo>& info) {
    return info && info->is_directory() && info->inode == run.scratch_inode &&
           info->owner == run.identity.user;
  };
  if (!is_ours(root.info(name))) return {};
  TRY(root.rename(name, directory, kHeldName));
  if (is_ours(directory.info(kHeldName))) return {};
  return directory.rename(kHeldName, root, found_name(name));
}

void unlist(const Run& run) {
  if (run.is_indexed()) unlink(run.index.c_str());
}

}  // namespace

Result<> hold_run(Run& run) {
  TRY(take_scratch(run));
  // The user may have opened it to others while the job ran.
  if (const auto held =
          Dir::open(run.path).and_then([](const Dir& d) { return d.child(kHeldName); })) {
    fchmodat(held->fd(), ".", 0700, 0);
  }
  if (run.held_since == 0) {
    run.held_since = wall_clock();
    TRY(run.save());
  }
  unlist(run);
  return {};
}

Result<> discard_run(const Run& run) {
  if (run.held_since == 0) TRY(take_scratch(run));
  const std::string store(parent_path(run.path));
  unlist(run);
  return throw_away(store, TRY(Dir::open(store)), std::string(base_name(run.path)));
}

Result<> throw_away(const std::string& store, const Dir& parent, const std::string& name) {
  // A full disk may have no room for the trash directory.
  const auto trash = open_private(TRY(Dir::open(store)), kTrashName, 0700);
  const std::string thrown = random_token();
  if (!trash || !parent.rename(name, *trash, thrown)) return remove_tree(parent, name);
  const std::string path = trash->path();
  run_detached(
      [&] {
        setpriority(PRIO_PROCESS, 0, 10);
        best_effort(open_private(path, 0700).and_then([&](const Dir& d) {
          return remove_tree(d, thrown);
        }));
      },
      50ms);
  return {};
}

bool has_trash(const std::string& store) {
  return !names_in(join_path(store, kTrashName)).value_or(Strings{}).empty();
}

Result<> empty_trash(const std::string& store) {
  if (!has_trash(store)) return {};
  return remove_contents(TRY(open_private(TRY(open_private(store, kStoreMode)), kTrashName, 0700)));
}

}  // namespace stagehand
