// Moving and comparing the bytes of files.
#pragma once

#include "copy/checksum.hpp"
#include "copy/meter.hpp"
#include "sys/dir.hpp"

namespace stagehand {

struct OpenFile {
  int fd;
  const std::string& path;  // for messages
};

struct Streaming {
  int threads = 1;
  bool syncs = false;  // as it goes, since a file server's dirty pages count against a job's memory
  bool sums = false;   // takes the checksum
  bool frugal = false;  // a large file leaves the page cache, which counts in a job's MaxRSS
  BlockSums* blocks = nullptr;  // with `sums`: zeros, to which each block's checksum is added
};

// Holes stay holes. Gives the checksum of what it copied, if that is asked for.
Result<uint64_t> copy_contents(OpenFile from, const FileInfo& info, OpenFile to, Meter& meter,
                               const Streaming& how);

// Regular files by their bytes, and links by their targets. False if either cannot be read.
bool same_contents(const Dir& first_directory, const std::string& first,
                   const Dir& second_directory, const std::string& second);

}  // namespace stagehand
