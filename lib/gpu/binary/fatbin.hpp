// NVIDIA's fatbin containers. The layout is observed, not published.
#pragma once

#include "gpu/binary/binary_extent.hpp"
#include "gpu/binary/contents.hpp"

namespace stagehand {

// The container at the start of the extent. It fails on anything unfamiliar.
Result<Container> read_fatbin(const Extent& extent);

}  // namespace stagehand
