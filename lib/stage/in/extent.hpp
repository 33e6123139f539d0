// What --stage copies of a directory: all of it, or none. Nothing here writes.
#pragma once

#include "config/config.hpp"
#include "copy/listing.hpp"
#include "stage/origin.hpp"

namespace stagehand {

// A name in the copy that leads to the real file.
struct Passthrough {
  std::string name;
  bool is_directory = false;
};

struct CopyExtent {
  Listing listing;
  std::vector<Passthrough>
      passthroughs;  // Slurm's output files, data, environments and excluded directories
  Strings claims;    // the paths of those that lie anywhere in it
};

// `context` gives the directory, and with `apart` what is to stay real. A failure says why no copy
// could stand for the directory.
Result<CopyExtent> extent_of(const Context& context, const std::string& copy, const Strings& apart,
                             const StageSettings& budget, int threads);

}  // namespace stagehand
