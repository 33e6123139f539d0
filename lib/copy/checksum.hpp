// A checksum of a file's contents: the sum of a hash of each page that is not all zeros. So pieces
// can be summed in any order, and holes skipped. It is stored, and is not for secrets.
#pragma once

#include <span>
#include <vector>

#include "sys/fd.hpp"

namespace stagehand {

inline constexpr size_t kPage = 4096;

bool is_zeros(std::span<const char> bytes);
// `offset` is at the start of a page, and only the file's last piece may end within one.
uint64_t checksum_of(std::span<const char> bytes, uint64_t offset);
// Of the bytes from `start`, which begins a page, to `end`. Fails if the file is shorter.
Result<uint64_t> checksum_of(int file, std::string_view name, uint64_t start, uint64_t end);

// The checksum of each block of a file. Together they add up to the file's.
using BlockSums = std::vector<uint64_t>;
inline constexpr size_t kSumBlock = 64U << 10U;
inline size_t blocks_in(uint64_t size) { return (size + kSumBlock - 1) / kSumBlock; }
// Adds a piece, as for checksum_of, and gives its checksum.
uint64_t add_block_sums(BlockSums& sums, std::span<const char> bytes, uint64_t offset);
uint64_t total_of(const BlockSums& sums);

}  // namespace stagehand
