// Bringing a remote file up to date where it is: new attributes, new bytes at its end, and blocks
// that were overwritten while the file was open. Each byte arrives once, wherever a crash cuts this
// short.
#pragma once

#include "sync/pair.hpp"

namespace stagehand {

// Whether the local file is still the one of its entry, and no shorter.
bool may_update(const IndexEntry& base, const FileInfo& info);

struct Updating {
  // Of a large file that is open and has grown, only the first and the last block are compared. The
  // entry stays open, so the next thorough pass compares the rest.
  bool is_quick = false;
  bool is_provisional = false;  // the job may be in the middle of a line
  bool may_merge = true;
  int64_t backdate = 0;  // as in CopyOptions
};

enum class Updated : uint8_t {
  done,
  unchanged,
  not_yet,  // others share the file, and the job has not finished its line
  no,       // the file has to go whole
};

// `base` becomes the new entry, which is put in the index after each step.
Result<Updated> update_remote(Pair& pair, IndexEntry& base, const Folder& folder, Entry& file,
                              const Updating& how, Meter& meter);

}  // namespace stagehand
