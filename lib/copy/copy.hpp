// The copy engine: carries out a listing with many threads.
#pragma once

#include "copy/options.hpp"

namespace stagehand {

// The entries of the listing are brought up to date as they are read.
CopyReport copy_listing(Listing& listing, const CopyOptions& options, Meter& meter);

// For transfer.threads: the configured number, or one that suits the file systems.
int threads_for(int configured, const Strings& paths);
// Whether the path, or the nearest directory above it that exists, is on a file server.
bool is_remote(std::string path);

}  // namespace stagehand
