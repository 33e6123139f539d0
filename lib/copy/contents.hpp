// Moving and comparing the bytes of one file.
#pragma once

#include "copy/meter.hpp"
#include "sys/dir.hpp"

namespace stagehand {

struct OpenFile {
  int fd;
  const std::string& path;  // for messages
};

// Into an empty file. Holes stay holes. A large file takes up to `threads`.
// Fails with ECANCELED when the meter is stopped.
Result<> copy_contents(OpenFile from, const FileInfo& info, OpenFile to, Meter& meter, int threads);

// Whether two files, or two links, hold the same. What cannot be read does not.
bool same_contents(const Dir& first_directory, const std::string& first,
                   const Dir& second_directory, const std::string& second);

}  // namespace stagehand
