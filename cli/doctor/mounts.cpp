// What this node can mount for --stage, --stage-data and --stage-env.
#include <unistd.h>

#include "cli/doctor/examination.hpp"
#include "job/view/overlays.hpp"
#include "slurm/plugstack.hpp"
#include "store/stores.hpp"
#include "store/view.hpp"
#include "sys/identity.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"
#include "sys/remove_tree.hpp"
#include "sys/replace_file.hpp"

namespace stagehand::cli {
namespace {

// As a user, and on the disk that jobs get, since both decide.
Result<> try_overlay_in(const std::string& root) {
  const std::string name = "stagehand-doctor." + random_token();
  const Dir parent = TRY(Dir::open(root));
  TRY(parent.make_child(name, 0700));
  const auto trial = [&]() -> Result<std::string> {
    if (const Identity nobody; geteuid() == 0) {
      std::ignore =
          fchownat(parent.fd(), name.c_str(), nobody.user, nobody.group, AT_SYMLINK_NOFOLLOW);
      TRY(become(nobody));
    }
    return check_overlays(parent.path_of(name)).map([] { return std::string(); });
  };
  const auto tried = run_forked(trial, 10s);
  TRY(remove_tree(parent, name));
  return tried ? Result<>{} : fail("{}", tried.error().message);
}

}  // namespace

void check_mounts(const Site& site, Report& report) {
  if (const auto plugin = earlier_container_plugin(site.environment)) {
    report.note(
        text(
            "{} comes before stagehand.so and can put a step in a container, so jobs with --stage, "
            "--stage-data or --stage-env use the real directories, and gain nothing",
            *plugin),
        text("load stagehand.so first in {}; files that it includes are read in the order of their "
             "names",
             plugstack_path(site.environment)));
  }
  if (site.nodes_here.empty()) return;
  if (const auto binds = geteuid() == 0 ? check_mounting() : Result<>{}; !binds) {
    return report.note(text("this node cannot mount ({}), so jobs with --stage, --stage-data or "
                            "--stage-env run unstaged",
                            binds.error().message),
                       "give slurmd CAP_SYS_ADMIN, and allow it unshare(2) and mount(2)");
  }
  for (const auto& root : site.config.scratch.roots) {
    const auto overlays = try_overlay_in(root == kTmpdirRoot ? default_temporary_root()
                                                             : for_node(root, site.nodes_here[0]));
    // A root that the caller cannot write in tells nothing.
    if (!overlays && overlays.error().code != 0) continue;
    if (!overlays) {
      report.note(
          text(
              "this node can mount copies, but users cannot make overlays ({}); --stage works, and "
              "cached data and environments are read-only",
              overlays.error().message),
          "for jobs that write beside their data, use Linux 5.11 or later, and allow user "
          "namespaces");
    }
    return;
  }
}

}  // namespace stagehand::cli
