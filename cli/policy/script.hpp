// The text of job_submit.lua: the Lua in policy/, and the site's settings and nodes as data.
#pragma once

#include <optional>

#include "config/config.hpp"
#include "gpu/node/cluster.hpp"
#include "slurm/arrays.hpp"
#include "slurm/release.hpp"

namespace stagehand::cli {

struct PolicySite {
  PolicySettings settings;
  std::optional<Cluster> cluster;
  std::string site_script_source;
  GpuSettings gpu{};
  Release release = Release::built_for();
};

// For a script that will be written to `output`. The cluster is left out.
Result<PolicySite> policy_site(const Config& config, const SlurmSettings& controller,
                               const std::string& output);

std::string policy_script(const PolicySite& site);

// The parts in which two scripts differ: "code", or keys of the class Site in
// policy/partitions.lua.
Strings parts_that_differ(std::string_view script, std::string_view other);
// Whether a script has this node baked in.
bool knows_node(std::string_view script, const std::string& node);

// Lua that test-loads `script`, and returns the warnings about the settings, one on each line.
std::string policy_trial(const PolicySite& site, std::string_view script);

// Lua that returns a line "ID LIMIT" for each array that is over its limit.
std::string policy_audit(const PolicySite& site, const std::vector<QueuedArray>& arrays);

}  // namespace stagehand::cli
