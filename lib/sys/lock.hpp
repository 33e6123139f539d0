// A lock on a file, which the kernel releases when its holder dies.
#pragma once

#include "sys/dir.hpp"

namespace stagehand {

enum class Waiting : uint8_t { wait, give_up };

// Holds the lock while the descriptor is open. Giving up fails with EWOULDBLOCK.
Result<Fd> lock_file(const Dir& directory, const std::string& name, Waiting waiting = Waiting::wait,
                     mode_t mode = 0600);
// The same, for a file or directory that is open already. `name` is for the message.
Result<Fd> take_lock(Fd file, std::string_view name, Waiting waiting);

}  // namespace stagehand
