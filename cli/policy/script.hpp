// The text of job_submit.lua: the Lua in policy/, and the site's settings and nodes as data.
#pragma once

#include "cli/policy/site.hpp"
#include "slurm/arrays.hpp"

namespace stagehand::cli {

// The second line of a script: what it was made from, and a hash of each part.
struct PolicyOrigin {
  std::string path;
  std::string yaml;
  std::string site_script_source;
  Strings rule_sources;
  std::string settings;
  std::string cluster;
  std::string accounting;
  std::string release;
  std::string code;
  std::string whole;  // of all that follows the line

  static void members(auto& self, auto each) {
    each("path", self.path);
    each("yaml", self.yaml);
    each("site_script", self.site_script_source);
    each("rules", self.rule_sources);
    each("settings", self.settings);
    each("cluster", self.cluster);
    each("accounting", self.accounting);
    each("release", self.release);
    each("code", self.code);
    each("whole", self.whole);
  }
};

std::string policy_script(const PolicySite& site);
// Fails for a script that has been edited, or is from a release that did not record this.
Result<PolicyOrigin> origin_of(std::string_view script);

// Whether a script has this node baked in.
bool knows_node(std::string_view script, const std::string& node);

// Lua that tries the site's rules and test-loads `script`, and returns the warnings about the
// settings, one on each line.
std::string policy_trial(const PolicySite& site, std::string_view script);

// Lua that returns a line "ID LIMIT" for each array that is over its limit.
std::string policy_audit(const PolicySite& site, const std::vector<QueuedArray>& arrays);

// Lua that returns a line "LINE ACTION RULE" for all that the rules find in those past jobs.
std::string policy_replay(const PolicySite& site, std::string_view jobs);

}  // namespace stagehand::cli
