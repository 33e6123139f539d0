#include "cli/policy/differences.hpp"

namespace stagehand::cli {
namespace {

// By whole dotted name. A file counts as a setting whose value is its contents.
std::map<std::string, PolicySetting> all_settings(const PolicySite& site) {
  const PolicySettings& policy = site.config.policy;
  std::map<std::string, PolicySetting> all;
  for (const auto& [name, scope] : policy.scopes()) {
    for (const auto& [key, setting] : scope->settings) all[text("{}.{}", name, key)] = setting;
  }
  for (size_t i = 0; i < site.rule_sources.size(); ++i)
    all["policy.rules: " + policy.rule_files.at(i)].value = site.rule_sources[i];
  if (!policy.site_script.empty())
    all["policy.site_script: " + policy.site_script].value = site.site_script_source;
  return all;
}

}  // namespace

Strings differences(const PolicySite& was, const PolicySite& now) {
  auto old = all_settings(was);
  Strings lines;
  for (const auto& [name, setting] : all_settings(now)) {
    const auto earlier = old.extract(name);
    const std::string value = setting.typed.empty() ? "" : ": " + setting.typed;
    if (!earlier) {
      lines.push_back(text("added {}{}", name, value));
    } else if (earlier.mapped().value != setting.value) {
      lines.push_back(text("changed {}{}{}", name, value,
                           value.empty() ? "" : ", was " + earlier.mapped().typed));
    }
  }
  for (const auto& [name, setting] : old)
    lines.push_back(text("removed {}{}", name, setting.typed.empty() ? "" : ": " + setting.typed));
  return lines;
}

}  // namespace stagehand::cli
