// A lock on a file, which the kernel releases when its holder dies.
#pragma once

#include "sys/dir.hpp"

namespace stagehand {

enum class Sharing : uint8_t { exclusive, shared };
enum class Waiting : uint8_t { wait, give_up };

// Holds the lock while the descriptor is open. Giving up fails with EWOULDBLOCK.
Result<Fd> lock_file(const Dir& directory, const std::string& name, Waiting waiting = Waiting::wait,
                     Sharing sharing = Sharing::exclusive, mode_t mode = 0600);

}  // namespace stagehand
