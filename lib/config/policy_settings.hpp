// The policy: section of stagehand.yaml. It is only checked here; the rules in policy/ give it
// meaning, and hold its defaults.
#pragma once

#include <map>
#include <variant>

#include "config/yaml.hpp"

namespace stagehand {

struct PolicySetting {
  // In Slurm's units: megabytes and minutes. A limit or a name that is switched off is false.
  using Value = std::variant<bool, int64_t, std::string, Strings>;
  Value value;
  std::string place;  // FILE:LINE
  std::string typed;
};

// What is set for the whole site, or for one partition, account or QOS.
struct PolicyScope {
  std::map<std::string, PolicySetting> settings;  // by dotted name, such as "memory.default"
  std::string place;
};

struct PolicySettings {
  PolicyScope site;
  std::map<std::string, PolicyScope> partitions;
  std::map<std::string, PolicyScope> by_account;  // these two in lower case
  std::map<std::string, PolicyScope> by_qos;
  std::string site_script;
  Strings rule_files;

  // Each scope, by its whole dotted name.
  [[nodiscard]] std::map<std::string, const PolicyScope*> scopes() const;
};

Result<> read_policy_settings(const YamlNode& section, PolicySettings& settings);

// Those keys of the section scratch: on which the policy acts.
std::vector<YamlNode::Key> scratch_policy_keys(PolicySettings& settings);

}  // namespace stagehand
