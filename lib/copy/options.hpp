// How a copy is to be made, and what it tells its caller.
#pragma once

#include <functional>

#include "copy/checksum.hpp"
#include "copy/listing.hpp"
#include "copy/marker_order.hpp"
#include "copy/meter.hpp"
#include "copy/rights.hpp"

namespace stagehand {

enum class Safety : uint8_t {
  direct,   // nobody looks at the destination until the copy is over
  whole,    // a file appears whole or not at all
  durable,  // whole, and on disk before it appears
};

// A file that is complete under a temporary name, and whose real name is taken.
struct Arrival {
  const Dir& holder;
  const std::string& temporary;
  const Dir& directory;
  const std::string& name;
  const Folder& folder;
  const Entry& entry;
  const FileInfo& written;
  std::optional<FileInfo> occupant{};  // as it was a moment ago, if it was looked at
};

struct Copied {
  const Folder& folder;
  const Entry& entry;            // as it was when it was read
  const FileInfo& written;       // of the copy
  const std::string& name;       // the name that it got; empty if an equal file was there already
  const std::string& directory;  // where it got that
  bool was_read = true;          // by this process, so that the entry may have its checksum
};

// The functions are called from many threads.
struct CopyOptions {
  Safety safety = Safety::durable;
  int threads = 1;
  // Part of each temporary name. A later copy with the same token clears what this one leaves.
  std::string token{};
  std::string source_root{};  // left out of those names, since it may move between the two
  std::string
      spent{};  // a directory whose files get a second name, if they can, in place of a copy
  bool stop_at_failure = false;
  // Gives directories that exist already the source's mode and time too.
  bool update_directories = false;
  mode_t denied = 0;  // permissions that the copies do not get
  Access access = Access::as_given;
  bool sums = false;    // gives each entry the checksum of its copy
  bool frugal = false;  // see Streaming
  // Each copy is of one version of its source, or the start of one that only grew. Else it fails.
  bool one_version = false;
  std::function<Rights(const Folder&)> rights{};
  // The source is in use. A file that changes while it is read fails with EAGAIN, if this says so.
  std::function<bool(const Folder&, const Entry&)> must_be_still{};
  // Nothing appears until all is written and this has agreed, and a new directory appears whole.
  // It is told what has failed so far, and is called on the caller's thread.
  std::function<bool(const Problems&)> commit{};
  int64_t backdate = 0;  // nanoseconds by which the copies of files seem older than their sources
  MarkerOrder* order = nullptr;
  // A directory whose name a file has taken gets this suffix. Without one, that is a failure.
  std::string suffix{};
  // Puts the file somewhere and gives that name, or gives an empty one to have it dropped.
  // The default replaces what is there.
  std::function<Result<std::string>(const Arrival&)> on_clash{};
  // A copy is complete, and has yet to get its name.
  std::function<void(const Folder&, const Entry&, const FileInfo& written)> on_written{};
  // With `must_be_still`: the source was open for writing, and this is what was copied of it.
  std::function<void(const Folder&, const Entry&, const BlockSums&)> on_open_source{};
  std::function<void(const Copied&)> on_copied{};
  // For each folder, and with no folder for a directory that was made only to hold others.
  std::function<void(const Folder*, const std::string& path, bool is_new)> on_directory{};
  // The target that a link's copy gets. The default keeps it.
  std::function<std::string(const Folder&, const std::string& target)> relink{};
};

struct CopyReport {
  Totals copied;
  Problems problems;

  CopyReport& operator+=(const CopyReport& more) {
    copied += more.copied;
    problems.add(more.problems);
    return *this;
  }
};

}  // namespace stagehand
