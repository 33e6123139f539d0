// Clang's offload bundles, which hold AMD's device code.
#pragma once

#include "gpu/binary/binary_extent.hpp"
#include "gpu/binary/contents.hpp"

namespace stagehand {

// The bundle at the start of the extent, plain or compressed. It fails on anything unfamiliar, and
// on generic targets and SPIR-V, which run on GPUs that they do not name.
Result<Container> read_offload_bundle(const Extent& extent);

}  // namespace stagehand
