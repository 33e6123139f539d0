// Reading and writing tar and zip archives as streams.
#pragma once

#include "copy/copy.hpp"

namespace stagehand {

// The functions are called from many threads, with paths below the destination.
struct UnpackOptions {
  mode_t denied = 0;
  bool replace = false;  // a file that was there before; otherwise that is an error
  std::function<bool(const std::string& path)> leave_out{};
  std::function<void(const std::string& path, const FileInfo&)> on_unpacked{};
};

// No member lands outside the destination, by its name or through a link.
Result<Totals> unpack_archive(int archive, const std::string& name, const std::string& destination,
                              const UnpackOptions& options, Meter& meter);

// The format follows the end of `name`. The listing is of a scratch, and a member's name is its
// destination below "/". The entries are brought up to date as they are read.
Result<> pack_archive(Listing& listing, int archive, const std::string& name, Meter& meter);

}  // namespace stagehand
