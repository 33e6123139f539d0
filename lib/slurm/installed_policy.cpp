#include "slurm/installed_policy.hpp"

#include "sys/fd.hpp"

namespace stagehand {

std::string policy_path(const Environment& environment) {
  return beside_slurm_conf(environment, "job_submit.lua");
}

bool runs_lua(const SlurmSettings& settings) { return settings.lists("JobSubmitPlugins", "lua"); }

bool policy_is_absent(const Environment& environment) {
  const SlurmSettings settings = read_slurm_conf(slurm_conf_path(environment));
  if (!settings.empty() && !runs_lua(settings)) return true;
  // Only the controller needs the script, so its absence here tells nothing.
  const auto script = read_file(policy_path(environment));
  return script && !is_policy_script(*script);
}

std::string line_to_run_lua(const SlurmSettings& settings) {
  Strings plugins = split(settings.get("JobSubmitPlugins"), ", ");
  plugins.emplace_back("lua");
  return "JobSubmitPlugins=" + join(plugins, ",");
}

}  // namespace stagehand
