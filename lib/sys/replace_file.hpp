// Writing a small file so that readers see the old one or the whole new one, never a part.
#pragma once

#include "sys/dir.hpp"

namespace stagehand {

enum class Durability : uint8_t { cached, synced };

// The mode is exact, whatever the umask. A call with a token clears what an earlier one with that
// token left when it was killed; the two must not overlap.
Result<> replace_file(const Dir& directory, const std::string& name, std::string_view contents,
                      mode_t mode, Durability durability, std::string_view token = "");

// The name of what such a call may leave.
std::string temporary_with(std::string_view token);

// Writes one line over the last, padded with blanks to the same length. Once the file exists this
// takes no block and no inode, so it works on a full disk.
Result<> rewrite_line(const Dir& directory, const std::string& name, std::string line, mode_t mode,
                      Durability durability);

// Eight random hex digits, for names that must not collide.
std::string random_token();

}  // namespace stagehand
