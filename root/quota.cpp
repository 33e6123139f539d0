#include "root/quota.hpp"

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/quota.h>
#include <unistd.h>

#include "sys/units.hpp"

namespace stagehand::root {

namespace {

constexpr long kQuotactlFd = 443;  // Linux 5.14
// Above the projects that sites number by hand or by uid. Slurm's job ids stay below it.
constexpr uint32_t kFirstProject = 1U << 30U;

Result<> set_limit(const std::string& place, int64_t project, uint64_t bytes) {
  dqblk limits{};
  limits.dqb_bhardlimit = bytes / kKibibyte;
  limits.dqb_valid = QIF_BLIMITS;
  const Fd directory = TRY(open_file(place, O_RDONLY | O_DIRECTORY));
  if (syscall(kQuotactlFd, directory.get(), QCMD(unsigned{Q_SETQUOTA}, PRJQUOTA), project,
              &limits) != 0)
    return cannot("set a project quota in", place);
  return {};
}

}  // namespace

Result<> limit_scratch(Run& run, uint64_t bytes) {
  const Fd scratch = TRY(open_file(run.scratch, O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
  fsxattr attributes{};
  if (TRY(info_of(scratch.get(), run.scratch)).inode != run.scratch_inode ||
      ioctl(scratch.get(), FS_IOC_FSGETXATTR, &attributes) != 0)
    return cannot("examine", run.scratch);
  if (attributes.fsx_projid != 0) return {};  // the site has given it a project
  attributes.fsx_projid = kFirstProject + run.job;
  attributes.fsx_xflags |= FS_XFLAG_PROJINHERIT;
  // Directories take blocks too.
  TRY(set_limit(run.path, attributes.fsx_projid, bytes + bytes / 100 + kMebibyte));
  run.project = attributes.fsx_projid;
  if (ioctl(scratch.get(), FS_IOC_FSSETXATTR, &attributes) != 0)
    return cannot("set the project of", run.scratch);
  return {};
}

void lift_limit(const Run& run) {
  if (run.project) best_effort(set_limit(run.path, *run.project, 0));
}

}  // namespace stagehand::root
