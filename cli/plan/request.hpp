// What a submission asks of Slurm, from the words of its options.
#pragma once

#include "plan/plan.hpp"

namespace stagehand::cli {

// Spells out the long options that matter here, since sbatch takes "--job" for "--job-name".
Strings spell_out(Strings words);

// Applies our options among the words. A misspelt one is an error.
Result<> apply_directives(Plan& plan, const Strings& words);

// The options that sbatch takes from its SBATCH_* variables.
Strings sbatch_defaults(const Environment& environment);

struct Submission {
  Strings words;  // sbatch's options; the last of a kind wins
  std::string script;
  std::string directory;  // where sbatch would run

  [[nodiscard]] std::string origin() const;
  // The lowest index comes first in all but contrived arrays. Empty if the job is no array.
  [[nodiscard]] std::string first_task() const;
  // The files that Slurm would write for the job.
  [[nodiscard]] Strings logs(const Environment& environment) const;
  // The variables of the job, as far as they are known before it exists.
  [[nodiscard]] Environment job_environment(Environment inherited) const;
};

inline constexpr const char* kSomeScratch = "$STAGE_DIR";

}  // namespace stagehand::cli
