#include "stage/workspace.hpp"

#include <unistd.h>

#include "sys/path.hpp"

namespace stagehand {

Result<Workspace> Workspace::open(const std::string& run) {
  Workspace workspace;
  workspace.directory_ = TRY(Dir::open(join_path(run, kWorkName)));
  const RunName name = RunName::of(run).value_or(RunName{});
  workspace.context.job = std::to_string(name.job);
  workspace.context.node = name.node;
  return workspace;
}

Workspace Workspace::clone() const {
  Workspace other = open(run()).value_or(Workspace());
  other.context = context;
  return other;
}

Result<> Workspace::load() {
  context = TRY(read_context(run()));
  return {};
}

Result<Fd> Workspace::lock(Waiting waiting) const {
  return lock_file(directory_, kWorkLockName, waiting);
}

std::string Workspace::run() const { return std::string(parent_path(directory_.path())); }

std::string Workspace::store() const { return std::string(parent_path(run())); }

std::string Workspace::run_name() const { return std::string(base_name(run())); }

std::string Workspace::token() const { return digest(run_name()).substr(4); }

std::string Workspace::held_path() const {
  return join_path(context.layout.scratch_owner == ScratchOwner::user ? directory_.path() : run(),
                   kHeldName);
}

// A script may know the name of a scratch that root made, and clear it out. The copy keeps clear.
std::string Workspace::results_in(const std::string& whole) const {
  if (!context.layout.is_in_place()) return whole;
  return join_path(context.layout.scratch_owner == ScratchOwner::root ? directory_.path() : whole,
                   "copy");
}

std::string Workspace::overlay_path(size_t cached) const {
  return directory_.path_of(text("overlay.{}", cached));
}

std::string Workspace::whole_scratch() const {
  if (is_directory(held_path())) return held_path();
  const Layout& layout = context.layout;
  return layout.scratch_owner == ScratchOwner::user ? layout.scratch
                                                    : beside_store(run(), layout.scratch);
}

Result<bool> Workspace::has_scratch() const {
  if (context.layout.is_in_place() && context.layout.scratch_owner == ScratchOwner::root)
    return TRY(identity_of_directory(scratch())).has_value();
  if (TRY(identity_of_directory(held_path()))) return true;
  const auto now = TRY(identity_of_directory(whole_scratch()));
  return now && *now == context.layout.identity;
}

Result<std::optional<std::string>> identity_of_directory(const std::string& path) {
  struct statx found{};
  if (statx(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS | STATX_BTIME, &found) !=
      0) {
    if (errno != ENOENT) return cannot("examine", path);
    return std::nullopt;
  }
  if (!S_ISDIR(found.stx_mode) || found.stx_uid != geteuid()) return std::nullopt;
  return text("{}.{}.{}", found.stx_ino, found.stx_btime.tv_sec, found.stx_btime.tv_nsec);
}

}  // namespace stagehand
