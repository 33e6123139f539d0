// A part of a file that nobody vouches for. No read leaves it, and all reads share one budget.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "sys/result.hpp"

namespace stagehand {

// The work that one file may cause, in bytes read or decompressed. This allows a million reads;
// the largest libraries take some ten thousand.
class ReadBudget {
 public:
  explicit ReadBudget(uint64_t bytes = 512U << 20U) : left_(bytes) {}
  Result<> spend(uint64_t bytes);

  // For a file that is copied in only as far as it is read.
  std::function<Result<>(uint64_t offset, uint64_t size)> fetch;

 private:
  uint64_t left_;
};

// It reads instead of mapping, since a mapped file that shrinks raises SIGBUS.
class Extent {
 public:
  Extent(int descriptor, uint64_t size, ReadBudget& budget)
      : descriptor_(descriptor), size_(size), budget_(&budget) {}

  [[nodiscard]] uint64_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] ReadBudget& budget() const { return *budget_; }

  [[nodiscard]] Result<Extent> part(uint64_t offset, uint64_t size) const;
  [[nodiscard]] Result<Extent> from(uint64_t offset) const { return part(offset, size_ - offset); }
  // From its first byte that is not zero.
  [[nodiscard]] Result<Extent> past_padding() const;
  // Its first bytes: fewer than `most` only if it is shorter.
  [[nodiscard]] Result<std::string> head(size_t most) const;

 private:
  int descriptor_;
  uint64_t start_ = 0;
  uint64_t size_;
  ReadBudget* budget_;
};

// Fails if the bytes end before the number does.
Result<uint64_t> little_endian(std::string_view bytes, size_t offset, size_t width);

}  // namespace stagehand
