#include "stage/temporary_root.hpp"

#include <unistd.h>

#include "slurm/private_directories.hpp"
#include "stage/delivery_rule.hpp"
#include "store/stores.hpp"
#include "sys/file_system.hpp"
#include "sys/path.hpp"

namespace stagehand {

std::string temporary_root(const std::string& named) {
  // Slurm itself makes a missing $TMPDIR, but only after this.
  if (named.starts_with('/')) mkdir(named.c_str(), 0700);
  const auto root = named.starts_with('/') ? real_path(named).and_then(Dir::open) : fail("unset");
  const bool usable = root && access(root->path().c_str(), W_OK | X_OK) == 0 &&
                      !file_system_of(*root).value_or(FileSystem{.remote = true}).remote;
  const std::string tmp = real_path("/tmp").value_or("/tmp");
  if (usable && root->path() != tmp) return root->path();
  return default_temporary_root();
}

Result<std::string> lasting_root(const Workspace& workspace, const std::string& named,
                                 const std::string& slurm_conf) {
  const std::string& node = workspace.context.node;
  const PrivateDirectories emptied(slurm_conf, node);
  std::string root = temporary_root(named);
  // A site that gives each job a /tmp of its own has chosen where that is.
  if (root == "/var/tmp" && root != named && emptied.hold("/tmp")) root = "/tmp";
  if (final_rule(workspace.context).empty() || !emptied.hold(root)) return root;
  if (emptied.can_give_way_to(workspace.store())) return workspace.directory().path();
  return fail(
      "Slurm empties {} on {} before the epilog, so the job could lose its results there; ask an "
      "admin to name another directory in scratch.roots",
      root, node);
}

}  // namespace stagehand
