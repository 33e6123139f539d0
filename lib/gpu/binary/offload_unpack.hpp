// The start of a compressed stream, in bounded memory and time.
#pragma once

#include "gpu/binary/binary_extent.hpp"

namespace stagehand {

enum class Compression : uint8_t { zlib, zstd };
enum class Unpack : uint8_t { head, all };

struct Unpacked {
  std::string head;
  uint64_t consumed = 0;  // with Unpack::all, the length of the stream
};

// Keeps at most `keep` bytes.
Result<Unpacked> unpack(Extent packed, Compression compression, size_t keep, Unpack how_far);

}  // namespace stagehand
