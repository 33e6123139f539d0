// Whether what a job leaves behind is dealt with: by the epilog in time, and by gc after it.
#include "cli/doctor/examination.hpp"
#include "slurm/epilog_time.hpp"
#include "slurm/release.hpp"
#include "sys/dir.hpp"

namespace stagehand::cli {

void check_epilog(const Site& site, Report& report) {
  if (skips_spank_epilog(site.slurm)) {
    report.finding(
        "PrologFlags=RunInJob turns the plugin's epilog off, so the results of a killed job, and "
        "those on a job's other nodes, wait for 'stagehand gc'",
        "in slurm.conf, write Contain in place of RunInJob, and restart slurmctld and slurmd");
  }
  const Seconds limit = site.config.transfer.epilog_limit;
  const auto timeout = epilog_timeout(site.slurm);
  const Seconds cut = timeout ? EpilogTime::within(limit, timeout->time).to_deliver : limit;
  if (timeout && cut < limit) {
    report.finding(
        text("transfer.epilog_limit ({}) does not fit in {} ({}), so the epilog stops copying "
             "after {}, before Slurm would drain the node",
             format_time(limit), timeout->key, format_time(timeout->time), format_time(cut)),
        text("set {}={} in slurm.conf, or transfer.epilog_limit to {}", timeout->key,
             (limit + 1min).count(), format_time(cut)));
  }
  if (!site.nodes_here.empty() && is_directory("/run/systemd/system") &&
      !info_of("/etc/systemd/system/timers.target.wants/stagehand-gc.timer")) {
    report.note(
        "stagehand-gc.timer is not enabled, and nothing else retries held results or clears up "
        "after a reboot",
        "systemctl enable --now stagehand-gc.timer, unless cron runs 'stagehand gc'");
  }
}

}  // namespace stagehand::cli
