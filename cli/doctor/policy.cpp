// Whether slurmctld runs the script that "policy install" would write now.
#include "cli/doctor/examination.hpp"
#include "cli/policy/installed.hpp"
#include "slurm/installed_policy.hpp"
#include "sys/dir.hpp"

namespace stagehand::cli {
namespace {

constexpr const char* kInstall = "run 'stagehand policy install' on the controller";

std::string change_of_nodes(std::string_view script, const Cluster& cluster) {
  Strings added;
  for (const auto& node : cluster.nodes) {
    if (!knows_node(script, node.first)) added.push_back(node.first);
  }
  return added.empty() ? "the node list, the partitions or gpu.types"
                       : text("the node list (it lacks {})", some_of(added));
}

void check_drift(const std::string& path, std::string_view script, const Site& site,
                 Report& report) {
  auto wanted = candidate_site(site.config, path);
  if (!wanted && wanted.error().code == EACCES) {
    return report.note("the policy was not checked: " + wanted.error().message, "run this as root");
  }
  if (!wanted) return report.finding(wanted.error().message, "correct that setting");
  wanted->cluster = site.cluster;
  wanted->controller = site.slurm;
  const auto was = origin_of(script);
  const PolicyOrigin now = origin_of(policy_script(*wanted)).value_or(PolicyOrigin{});
  Strings changes;
  if (!was || was->code != now.code) changes.emplace_back("this stagehand, or has been edited");
  if (was && was->settings != now.settings) changes.push_back(site.config.path);
  if (was && was->site_script_source != now.site_script_source)
    changes.emplace_back("policy.site_script");
  if (was && was->rule_sources != now.rule_sources) changes.emplace_back("policy.rules");
  if (was && site.cluster && was->cluster != now.cluster)
    changes.push_back(change_of_nodes(script, *site.cluster));
  if (was && site.cluster && was->release != now.release)
    changes.emplace_back("this release of Slurm");
  for (const auto& change : changes)
    report.finding(text("the policy in {} is older than {}", path, change), kInstall);
}

}  // namespace

void check_policy(const Site& site, Report& report) {
  const std::string path = policy_path(site.environment);
  const auto script = read_file(path);
  if (!runs_lua(site.slurm)) {
    report.finding(
        "the policy is off: JobSubmitPlugins lacks lua, so no array is throttled, and --gpu-arch "
        "steers no job",
        text("{}set {} in slurm.conf, and restart slurmctld; to go without it, give --skip=policy",
             script ? "" : text("{}, ", kInstall), line_to_run_lua(site.slurm)));
  }
  if (!site.is_controller) {
    // A script here may be an old copy, which nothing runs.
    report.note("this host is not the controller, so the policy's script was not checked",
                "run this there too");
  } else if (!script) {
    if (runs_lua(site.slurm)) report.finding(script.error().message, kInstall);
  } else if (is_policy_script(*script)) {
    check_drift(path, *script, site, report);
  } else {
    report.finding(
        text("the policy is off: {} is not stagehand's", path),
        text("to keep its rules, name a copy of it in policy.site_script; then {}", kInstall));
  }
}

}  // namespace stagehand::cli
