// Inputs with the flag "unpack".
#pragma once

#include "copy/archive.hpp"
#include "stage/transfer.hpp"

namespace stagehand {

// Each file of the listing is unpacked into the directory that it would have been copied to.
// `root` stands for scratch in the plan's excludes.
Result<Totals> unpack_inputs(const Job& job, const Listing& archives, const std::string& root,
                             UnpackOptions options);

}  // namespace stagehand
