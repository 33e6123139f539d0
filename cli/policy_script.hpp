// The text of job_submit.lua: the Lua in policy/, and the site's settings and nodes as data.
#pragma once

#include <optional>

#include "cluster/arrays.hpp"
#include "cluster/cluster.hpp"
#include "config/gpu_settings.hpp"
#include "config/policy_settings.hpp"

namespace stagehand::cli {

struct PolicySite {
  PolicySettings settings;
  std::optional<Cluster> cluster;
  std::string site_script_source;
  GpuSettings gpu{};
};

std::string policy_script(const PolicySite& site);
bool is_policy_script(std::string_view contents);

// Lua that test-loads `script`, and returns the warnings about the settings, one on each line.
std::string policy_trial(const PolicySite& site, std::string_view script);

// Lua that returns a line "ID LIMIT" for each array that is over its limit.
std::string policy_audit(const PolicySite& site, const std::vector<QueuedArray>& arrays);

}  // namespace stagehand::cli
