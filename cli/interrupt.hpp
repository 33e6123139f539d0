// Ctrl-C during a copy: the copy stops, and clears up its temporary files.
#pragma once

#include <atomic>

namespace stagehand::cli {

// Set by the first INT, TERM or HUP. A second one ends the process.
const std::atomic<bool>* catch_interruptions();

}  // namespace stagehand::cli
