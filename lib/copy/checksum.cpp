#include "copy/checksum.hpp"

#define XXH_INLINE_ALL
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <vector>

namespace stagehand {

bool is_zeros(std::span<const char> bytes) {
  return bytes[0] == 0 && memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0;
}

uint64_t checksum_of(std::span<const char> bytes, uint64_t offset) {
  uint64_t sum = 0;
  for (size_t at = 0; at < bytes.size(); at += kPage) {
    const auto page = bytes.subspan(at, std::min(kPage, bytes.size() - at));
    if (is_zeros(page)) continue;
    const uint64_t hash = XXH3_64bits(page.data(), page.size());
    sum += XXH3_64bits_withSeed(&hash, sizeof hash, offset + at);
  }
  return sum;
}

Result<uint64_t> checksum_of(int file, std::string_view name, uint64_t start, uint64_t end) {
  std::vector<char> block(std::min<uint64_t>(end - start, 64 * kPage));
  uint64_t sum = 0;
  for (uint64_t at = start; at < end; at += block.size()) {
    const auto wanted = std::span(block).first(std::min<uint64_t>(block.size(), end - at));
    if (TRY(read_at(file, wanted, at, name)) < wanted.size()) return fail("{} has shrunk", name);
    sum += checksum_of(wanted, at);
  }
  return sum;
}

uint64_t add_block_sums(BlockSums& sums, std::span<const char> bytes, uint64_t offset) {
  uint64_t total = 0;
  while (!bytes.empty()) {
    const size_t length = std::min<size_t>(bytes.size(), kSumBlock - offset % kSumBlock);
    const uint64_t sum = checksum_of(bytes.first(length), offset);
    sums.at(offset / kSumBlock) += sum;
    total += sum;
    offset += length;
    bytes = bytes.subspan(length);
  }
  return total;
}

uint64_t total_of(const BlockSums& sums) { return std::reduce(sums.begin(), sums.end()); }

}  // namespace stagehand
