// Removing at the remote end what has gone from the local one.
#pragma once

#include "sync/directories.hpp"

namespace stagehand {

// Each file goes only if it is as its entry has it, and a directory only if it is empty. The caller
// has seen all earlier writes arrive.
Problems remove_remote(Pair& pair, Strings names, RemoteDirectories& directories);

}  // namespace stagehand
