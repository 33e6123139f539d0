// What --stage copies of a directory: all of it, or none. Nothing here writes.
#pragma once

#include "config/config.hpp"
#include "copy/listing.hpp"
#include "stage/shown.hpp"

namespace stagehand {

// The start of the name of a file by which a job tells others that it has a copy of a directory.
inline constexpr std::string_view kClaimPrefix = ".stagehand-tmp-copy-";

struct CopyExtent {
  Listing listing;
  std::vector<Passthrough>
      passthroughs;  // Slurm's output files, staged environments and excluded directories
  Strings claims;    // the paths of those that lie anywhere in it
};

// `context` gives the directory, and what is to stay real. A failure says why no copy could stand
// for the directory.
Result<CopyExtent> extent_of(const Context& context, const std::string& copy,
                             const StageBudget& budget, int threads);

}  // namespace stagehand
