// All that the policy knows of a site, and the Lua tables that hold it. See policy/partitions.lua.
#pragma once

#include <optional>

#include "cli/policy/names.hpp"
#include "config/config.hpp"
#include "gpu/node/cluster.hpp"
#include "slurm/accounting.hpp"

namespace stagehand::cli {

struct PolicySite {
  std::string yaml;  // from which `config` comes
  Config config;
  std::string site_script_source{};
  Strings rule_sources{};  // one for each of policy.rules
  std::optional<Cluster> cluster{};
  std::optional<Accounting> accounting{};
  std::optional<UnixGroups> groups{};
  SlurmSettings controller{};

  [[nodiscard]] bool counts_gpus() const {
    return holds(controller.get("AccountingStorageTRES"), "gres/gpu");
  }
};

std::string lua_site(const PolicySite& site);

// Parts of that, for telling which has changed.
Strings lua_settings(const PolicySettings& settings);
std::string lua_cluster(const PolicySite& site);
std::string lua_accounting(const PolicySite& site);
std::string lua_groups(const PolicySite& site);
std::string gres_prefix(const PolicySite& site);

// The partitions as slurmctld would show them to the hook.
std::string lua_part_list(const PolicySite& site);

}  // namespace stagehand::cli
