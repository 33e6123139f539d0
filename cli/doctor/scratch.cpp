// Whether this host has a place for scratch, and one for results that cannot be delivered.
#include <algorithm>

#include "cli/doctor/examination.hpp"
#include "cli/doctor/wiping.hpp"
#include "slurm/private_directories.hpp"
#include "store/stores.hpp"
#include "sys/file_system.hpp"
#include "sys/path.hpp"

namespace stagehand::cli {
namespace {

const char* key_of(const std::string& root) {
  return root == kTmpdirRoot ? "scratch.state_dir" : "scratch.roots";
}

class Roots {
 public:
  Roots(const Site& site, const std::string& node, Report& report)
      : site_(site),
        node_(node),
        hidden_(slurm_conf_path(site.environment), node),
        report_(report) {}

  void check() {
    Strings missing;
    for (const auto& root : site_.config.scratch.roots) {
      // A list may well name the disks of several kinds of node.
      if (root != kTmpdirRoot && !info_of(for_node(root, node_))) {
        missing.push_back(for_node(root, node_));
      } else if (is_usable(root)) {
        if (!missing.empty()) {
          report_.note(text("{} has no {}, so its jobs use {}", node_, join(missing, " or "),
                            for_node(root, node_)),
                       "if that is not meant, make the directory on the node's own disk");
        }
        return check_chosen(root);
      }
    }
    report_.finding(
        text("no scratch root is usable on {}{}, so staged jobs fail there", node_,
             missing.empty() ? "" : text(" (it has no {})", join(missing, " or "))),
        "make one on the node's own disk, with mode 755, or add $TMPDIR to scratch.roots");
  }

 private:
  // Root makes state_dir, but not a root.
  [[nodiscard]] std::string place_of(const std::string& root) const {
    return for_node(root == kTmpdirRoot ? site_.config.scratch.state_dir : root, node_);
  }

  bool is_usable(const std::string& root) {
    const std::string place = place_of(root);
    const char* key = key_of(root);
    const auto unusable = [&](const std::string& cause, const std::string& fix) {
      report_.finding(text("{}: {} is not usable: {}", key, place, cause), fix);
      return false;
    };
    const std::string existing = nearest_existing(place);
    const auto directory = Dir::open(existing);
    if (!directory) return unusable(directory.error().message, text("name a directory in {}", key));
    if (hidden_.hold(store_of(root, site_.config, node_))) {
      return unusable(
          "Slurm gives each job a directory of its own in that place (job_container/tmpfs)",
          text("in {}, name one outside the Dirs= of job_container.conf", key));
    }
    if (file_system_of(*directory).value_or(FileSystem{}).read_only) {
      return unusable("its file system is read-only", "mount it for writing, or name another");
    }
    // Root chooses it all the same, and the job then fails.
    if (const auto closed = closed_directory(place))
      unusable("users cannot enter " + *closed, "chmod o+x " + *closed);
    return true;
  }

  void check_chosen(const std::string& root) {
    const std::string place = place_of(root);
    const auto disk =
        Dir::open(nearest_existing(place)).and_then(file_system_of).value_or(FileSystem{});
    if (disk.remote) {
      report_.finding(text("{} is on a network file system, so staging does not reduce the load on "
                           "the file server, and root may be unable to write there",
                           place),
                      text("in {}, name a directory on the node's own disk", key_of(root)));
    }
    if (disk.in_memory) {
      report_.note(text("{} is in memory: its files count against a job's --mem, and a reboot "
                        "loses those that are held",
                        place),
                   "use a disk, if the node has one");
    }
    if (root == kTmpdirRoot && hidden_.hold("/tmp")) check_stand_in(place);
    if (site_.config.scratch.rescue_dir.empty()) check_wiping(root, place);
  }

  void check_stand_in(const std::string& state_dir) {
    const std::string cause = "Slurm empties a job's private /tmp before the epilog";
    const std::string fix =
        "put a directory on the node's large disk, outside the private ones, first in "
        "scratch.roots";
    if (hidden_.can_give_way_to(state_dir)) {
      report_.note(
          text("{}, so jobs that return results get their scratch in {}", cause, state_dir),
          "make sure that it has enough free space, or " + fix);
    } else {
      report_.finding(text("{}, and {} is on the disk of slurmd's spool, so jobs that return "
                           "results do not start",
                           cause, state_dir),
                      fix);
    }
  }

  void check_wiping(const std::string& root, const std::string& place) {
    const std::string fix =
        "set scratch.rescue_dir to a place on a file server, such as /scratch/%u/rescued/%j";
    if (const auto wiper = wiper_of(place, site_.slurm)) {
      report_.finding(text("{} may wipe {}, with the results that are held there, and there is no "
                           "scratch.rescue_dir",
                           *wiper, place),
                      fix);
    } else if (root == kTmpdirRoot) {
      report_.note(text("scratch is under $TMPDIR, which sites wipe, so results that cannot be "
                        "delivered are moved to {}",
                        place),
                   "make sure that it has enough free space, or " + fix);
    } else if (path_below("/tmp", resolved_path(place))) {
      report_.note(text("{} is in /tmp, which many systems empty when they boot, with the results "
                        "that are held there",
                        place),
                   fix);
    }
  }

  const Site& site_;
  const std::string& node_;
  PrivateDirectories hidden_;
  Report& report_;
};

void check_rescue_dir(const std::string& pattern, Report& report) {
  if (pattern.empty()) return;
  const size_t field = pattern.find('%');
  const std::string fixed(field == std::string::npos ? pattern
                                                     : parent_path(pattern.substr(0, field)));
  const std::string existing = nearest_existing(fixed);
  // Below it, each user may have a directory already.
  if (existing == real_path(fixed).value_or("") ||
      (info_of(existing).value_or(FileInfo{}).mode & S_IWOTH) != 0)
    return;
  report.finding(
      text("scratch.rescue_dir lies in {}, which is missing and which users cannot make", fixed),
      text("mount it, or: install -d -m 1777 {}", fixed));
}

}  // namespace

void check_scratch(const Site& site, Report& report) {
  if (site.nodes_here.empty()) {
    return report.note("this host runs no jobs, so the scratch roots were not checked",
                       "run this on each kind of compute node too");
  }
  for (const auto& node : site.nodes_here) Roots(site, node, report).check();
  check_rescue_dir(site.config.scratch.rescue_dir, report);
}

}  // namespace stagehand::cli
