#include "stage/origin.hpp"

#include "sync/scan.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

constexpr uint64_t kRemoved = ~0ULL;  // an identity that no directory has

// After a rename by another client, this node still has the old name for the directory. Then it is
// looked for in the directory above, as getcwd once did.
Result<std::string> locate(const Dir& directory) {
  const FileInfo own = TRY(fresh_info_of(directory.fd(), directory.path()));
  const auto is_it = [&](const std::string& path) {
    return fresh_info_of(path, Links::keep).value_or(FileInfo{}).same_file(own);
  };
  if (auto known = read_link(text("/proc/self/fd/{}", directory.fd())); known && is_it(*known))
    return known;
  const Dir parent = TRY(directory.child(".."));
  if (TRY(info_of(parent.fd(), parent.path())).same_file(own)) return "/";
  const std::string above = TRY(locate(parent));
  for (const auto& name : TRY(parent.directory_names())) {
    if (is_it(join_path(above, name))) return join_path(above, name);
  }
  return cannot("find", directory.path(), ENOENT);
}

}  // namespace

Result<bool> has_origin(const Workspace& workspace, Index& index) {
  const std::string& origin = workspace.context.origin;
  const auto info = TRY(if_present(fresh_info_of(origin)));
  if (!info) return false;
  IndexEntry top = index.find("");
  if (top.remote.identity == 0 || top.remote.identity == Stamp::identity_of(*info)) return true;
  // Some file systems give their inodes new numbers when they are mounted again.
  if (TRY(look_at_remote(text("{}/{}{}", origin, kClaimPrefix, workspace.token())))) {
    top.remote.identity = Stamp::identity_of(*info);
    index.put(top);
    return index.load().map([] { return true; });
  }
  return fail(
      "{} is not the directory that the job was started in, which has been moved or removed; "
      "move that one back, or name a directory with 'stagehand recover --to'",
      origin);
}

Result<> follow_origin(Workspace& workspace, Index& index, const Dir& origin) {
  Context& context = workspace.context;
  const auto path = locate(origin);
  if (!path && (path.error().code == ENOENT || path.error().code == ESTALE)) {
    // A new directory may get its inode.
    IndexEntry top = index.find("");
    if (std::exchange(top.remote.identity, kRemoved) != kRemoved) index.put(top);
    TRY(index.flush());
  }
  if (TRY(Result<std::string>(path)) == context.origin) return {};
  const auto rebase = [&](std::string& file) {
    if (const auto name = path_below(context.origin, file)) file = join_path(*path, *name);
  };
  rebase(context.output);
  std::ranges::for_each(context.slurm_files, rebase);
  context.origin = *path;
  return workspace.save();
}

}  // namespace stagehand
