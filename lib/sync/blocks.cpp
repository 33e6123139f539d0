#include "sync/blocks.hpp"

#include <unistd.h>

#include "sys/path.hpp"

namespace stagehand {
namespace {

std::string sums_path(const Pair& pair, const IndexEntry& entry) {
  return text("{}.blocks.{:x}.{}", pair.index.path(), entry.local.identity, digest(entry.path));
}

std::span<char> bytes_of(BlockSums& sums) {
  return {reinterpret_cast<char*>(sums.data()), sums.size() * sizeof(uint64_t)};
}

}  // namespace

void store_block_sums(const Pair& pair, const IndexEntry& entry, const BlockSums& sums) {
  if (sums.size() <= 1) return;
  const std::string path = sums_path(pair, entry);
  const std::string_view bytes(reinterpret_cast<const char*>(sums.data()),
                               sums.size() * sizeof(uint64_t));
  best_effort(open_file(path, O_WRONLY | O_CREAT, 0600).and_then([&](const Fd& file) {
    return write_all(file.get(), bytes, path);
  }));
}

std::optional<BlockSums> stored_block_sums(const Pair& pair, const IndexEntry& entry) {
  BlockSums sums(blocks_in(entry.local.size), entry.sum);
  if (sums.size() > 1) {
    const auto file = open_file(sums_path(pair, entry), O_RDONLY);
    if (!file || read_at(file->get(), bytes_of(sums), 0, "") != bytes_of(sums).size())
      return std::nullopt;
  }
  return total_of(sums) == entry.sum ? std::optional(std::move(sums)) : std::nullopt;
}

void forget_block_sums(const Pair& pair, const IndexEntry& entry) {
  if (entry.has(IndexEntry::kOpen)) unlink(sums_path(pair, entry).c_str());
}

}  // namespace stagehand
