// A checksum of a file's contents: the sum of a hash of each page that is not all zeros. So pieces
// can be summed in any order, and holes skipped. It is stored, and is not for secrets.
#pragma once

#include <span>

#include "sys/fd.hpp"

namespace stagehand {

inline constexpr size_t kPage = 4096;

bool is_zeros(std::span<const char> bytes);
// `offset` is at the start of a page, and only the file's last piece may end within one.
uint64_t checksum_of(std::span<const char> bytes, uint64_t offset);
// Of the bytes from `start`, which begins a page, to `end`. Fails if the file is shorter.
Result<uint64_t> checksum_of(int file, std::string_view name, uint64_t start, uint64_t end);

}  // namespace stagehand
