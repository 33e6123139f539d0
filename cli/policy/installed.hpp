// The job_submit.lua on disk: making it, and reading back what it was made from.
#pragma once

#include "cli/command.hpp"
#include "cli/policy/script.hpp"

namespace stagehand::cli {

// From the settings as they are now, for a script that will be written to `output`. The cluster is
// left out.
Result<PolicySite> candidate_site(const Config& config, const std::string& output);
// From the settings that the script at that path was installed with. The cluster is left out.
Result<PolicySite> installed_site(const std::string& path);
// Fills in the cluster. Without an answer from slurmdbd, all but the accounting.
Result<> ask_about_cluster(PolicySite& site);

// Test-loads the script first. Gives the warnings about its settings.
Result<Strings> write_policy(const PolicySite& site, const std::string& output);
// Writes it again if the cluster has changed, with the same settings. Gives whether it did.
Result<bool> refresh_policy(const PolicySite& site, const std::string& path);

}  // namespace stagehand::cli
