// Root, acting for another user at a prompt.
#pragma once

#include "sys/identity.hpp"

namespace stagehand::cli {

// The rest of the command runs in a child, as that user, who could take over its programs. So the
// child gets no part of root's terminal: this process passes on what it prints, and exits like it.
Result<> go_on_as(const Identity& identity);

}  // namespace stagehand::cli
