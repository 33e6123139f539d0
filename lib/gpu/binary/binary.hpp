// Reading a program or library.
#pragma once

#include "gpu/binary/binary_extent.hpp"
#include "gpu/binary/contents.hpp"
#include "sys/result.hpp"

namespace stagehand {

// Fails with the code ENOEXEC for what is not an ELF file. Does not wait on a FIFO.
Result<Binary> read_binary(const std::string& path);

Result<Binary> read_binary(int descriptor, const std::string& path, ReadBudget& budget);

}  // namespace stagehand
