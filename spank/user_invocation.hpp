// What SPANK does not tell a plugin at submit time, guessed from the client's command line.
#pragma once

#include <string>

#include "sys/strings.hpp"

namespace stagehand::spank {

struct Invocation {
  Strings command;        // that would run what the job runs; empty if that cannot be told
  std::string directory;  // the job's working directory
  std::string script;     // its text, or that of --wrap
  Strings options;        // those of the script, and then of the command line
  bool is_sure = true;    // which word is the script or the command
  bool is_batch = false;
  bool starts_no_shell = false;
  bool has_export_file = false;
  std::string dependency;
  bool slurm_opens_files = false;  // a step's input or output, on its nodes
  bool waits = false;              // for the job that it makes

  // Whether Slurm holds the new job back until the named job has ended, epilog and all.
  [[nodiscard]] bool starts_after(const std::string& job) const {
    return has(split(dependency, ":,"), job) && !holds_any(dependency, {"after:", "?"});
  }
};

// Before sbatch reads a script from standard input: keeps its text, and takes none of it away.
void peek_at_script();

Invocation guess_invocation();

// Whether the command line asks for memory with an M, which slurmctld is not told.
bool types_megabytes();
// Whether it has --deadline, which slurmctld does not show the policy.
bool types_deadline();

// Makes the script's path absolute, so that sbatch still finds it after we leave `directory`.
void pin_script(const std::string& directory);

}  // namespace stagehand::spank
