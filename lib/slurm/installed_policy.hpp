// Whether slurmctld runs a job_submit.lua, and whether that one is ours.
#pragma once

#include <string>
#include <string_view>

#include "slurm/slurm_files.hpp"

namespace stagehand {

// How a job_submit.lua of ours starts.
inline constexpr std::string_view kPolicyFirstLine = "-- Written by 'stagehand policy install'.";

inline bool is_policy_script(std::string_view contents) {
  return contents.starts_with(kPolicyFirstLine);
}

std::string policy_path(const Environment& environment);
bool runs_lua(const SlurmSettings& settings);

// Whether the files on this machine show that slurmctld does not run our policy.
bool policy_is_absent(const Environment& environment);

// The line of slurm.conf that turns Lua on, and keeps the site's other plugins.
std::string line_to_run_lua(const SlurmSettings& settings);

}  // namespace stagehand
