#include "cli/policy/installed.hpp"

#include <sys/stat.h>

#include <array>

#include "cli/policy/lua.hpp"
#include "slurm/installed_policy.hpp"
#include "sys/path.hpp"
#include "sys/replace_file.hpp"

namespace stagehand::cli {
namespace {

// slurmctld reloads the script only if its time, in whole seconds, is later than the last one's.
Result<> write_script(const std::string& output, std::string_view script) {
  const auto previous = info_of(output);
  const std::string name(base_name(output));
  const Dir directory = TRY(Dir::open(std::string(parent_path(output))));
  TRY(replace_file(directory, name, script, 0644, Durability::synced));
  if (!previous) return {};
  const int64_t earliest = previous->modified / kNanosecondsASecond + 1;
  if (TRY(directory.info(name)).modified / kNanosecondsASecond >= earliest) return {};
  const std::array<timespec, 2> times{{{0, UTIME_OMIT}, {earliest, 0}}};
  if (utimensat(directory.fd(), name.c_str(), times.data(), 0) != 0)
    return cannot("set the time of", output);
  return {};
}

Result<std::string> read_rules(const std::string& path) {
  const std::string contents = TRY(read_file(path, kMebibyte));
  if (contents.starts_with('\033') || contents.find('\0') != std::string::npos)
    return fail("{} is not text; save it as UTF-8", path);
  return std::string(without_byte_order_mark(contents));
}

}  // namespace

Result<PolicySite> candidate_site(const Config& config, const std::string& output) {
  PolicySite site{TRY(read_config(config.path)), config};
  for (const auto& file : config.policy.rule_files) {
    auto source = read_rules(file);
    if (!source) return within("policy.rules", source.error());
    site.rule_sources.push_back(std::move(*source));
  }
  const std::string& path = config.policy.site_script;
  if (path.empty()) return site;
  const auto source = read_file(path);
  if (!source) return within("policy.site_script", source.error());
  if (is_policy_script(*source) || real_path(path).value_or(path) == output) {
    return fail(
        "policy.site_script: {} is the policy's own file; name a copy of the site's rules, such as "
        "job_submit.site.lua",
        path);
  }
  site.site_script_source = *source;
  return site;
}

Result<PolicySite> installed_site(const std::string& path) {
  const auto script = read_file(path);
  if (!script || !is_policy_script(*script))
    return fail(
        "the policy is not installed in {}; run this on the controller, after 'stagehand policy "
        "install'",
        path);
  const auto origin = origin_of(*script);
  if (!origin) return fail("{}: {}; run 'stagehand policy install'", path, origin.error().message);
  return PolicySite{origin->yaml, TRY(parse_config(origin->yaml, origin->path)),
                    origin->site_script_source, origin->rule_sources};
}

Result<> ask_about_cluster(PolicySite& site) {
  site.groups = ask_groups(site.config.policy, site.rule_sources);
  Cluster cluster = TRY(ask_cluster());
  site.controller = TRY(ask_controller_settings());
  site.cluster = std::move(cluster);
  site.accounting = TRY(ask_accounting(site.controller));
  return {};
}

Result<Strings> write_policy(const PolicySite& site, const std::string& output) {
  const std::string script = policy_script(site);
  const auto warnings = run_lua(policy_trial(site, script), site.controller.get("PluginDir"));
  if (!warnings && (warnings.error().code != ENOENT || !site.rule_sources.empty()))
    return within("nothing was written", warnings.error());
  TRY(write_script(output, script));
  return warnings ? split(*warnings, "\n")
                  : Strings{"the script is not test-loaded: " + warnings.error().message};
}

Result<bool> refresh_policy(const PolicySite& site, const std::string& path) {
  const PolicyOrigin was = TRY(origin_of(TRY(read_file(path))));
  const PolicyOrigin now = TRY(origin_of(policy_script(site)));
  if (was.cluster == now.cluster && was.accounting == now.accounting && was.release == now.release)
    return false;
  TRY(write_policy(site, TRY(real_path(path))));
  return true;
}

}  // namespace stagehand::cli
