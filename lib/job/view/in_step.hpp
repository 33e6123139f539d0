// Keeping the copy of an origin and the real directory in step, where something outside the job's
// view takes part: slurmstepd, another job, or the shell of a salloc. Each takes the workspace's
// lock.
#pragma once

#include "stage/transfer.hpp"

namespace stagehand {

Result<> save_copy(const Job& job);
// With a `step`, only the first of its tasks does it.
Result<> refresh_copy(const Job& job, const std::string& step = "");
// Makes in the origin a directory that the job has made in the copy.
Result<> make_real_directory(const Job& job, const std::string& path);

// The names in the copy that lead to the real files, which follow the job's renames first.
Result<Strings> passthrough_names(const Job& job);

}  // namespace stagehand
