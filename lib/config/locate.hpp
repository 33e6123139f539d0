// Where Slurm's configuration and ours are.
#pragma once

#include <optional>
#include <string>

#include "sys/environment.hpp"

namespace stagehand {

// $SLURM_CONF, else the first of the usual places that exists.
std::string slurm_conf_path(const Environment& environment);
std::string beside_slurm_conf(const Environment& environment, std::string_view name);

// The lines of a file in Slurm's format, as words: comments dropped, continuations joined,
// includes followed. Empty if the file cannot be read.
std::vector<Strings> read_slurm_file(const std::string& path);
// The VALUE of a word KEY=VALUE, whatever the key's letter case.
std::optional<std::string> value_in(const Strings& words, std::string_view key);

// The words of our line in plugstack.conf.
std::optional<Strings> plugstack_line(const Environment& environment);

// How a job_submit.lua of ours starts.
inline constexpr std::string_view kPolicyFirstLine = "-- Written by 'stagehand policy install'.";
// Whether the files on this machine show that slurmctld does not run our policy.
bool policy_is_absent(const Environment& environment);

// For the program: $STAGEHAND_CONFIG, else what plugstack.conf names, else beside slurm.conf.
std::string config_path(const Environment& environment);

}  // namespace stagehand
