// The checksum of each block that was sent of a file that was open. By them, a later pass finds the
// blocks that the job has gone back to, without reading the remote file.
#pragma once

#include "copy/checksum.hpp"
#include "sync/pair.hpp"

namespace stagehand {

// The sums are known by the local file's identity, so that they follow a rename.
void store_block_sums(const Pair& pair, const IndexEntry& entry, const BlockSums& sums);
// Nothing, unless they add up to the entry's checksum.
std::optional<BlockSums> stored_block_sums(const Pair& pair, const IndexEntry& entry);
void forget_block_sums(const Pair& pair, const IndexEntry& entry);

}  // namespace stagehand
