// The modes of remote directories. One that the job has closed to others is closed before anything
// is written there. One that it has made read-only gets that mode last.
#pragma once

#include <map>

#include "sync/pair.hpp"

namespace stagehand {

class RemoteDirectories {
 public:
  explicit RemoteDirectories(Pair& pair) : pair_(pair) {}
  // For a directory whose local mode has changed. False if there is no remote one.
  bool begin_chmod(const IndexEntry& entry, const FileInfo& info);
  // Lets us write in a directory, or in the nearest above it, if it has the mode that the job gave.
  void open(std::string_view name, std::string_view destination);
  // When all else is done.
  void finish();

 private:
  void set_for_now(IndexEntry entry, mode_t mode, uint16_t last);

  Pair& pair_;
  // By path, the deepest first, with the mode that the local directory had before it was listed.
  std::map<std::string, std::pair<IndexEntry, uint16_t>, std::greater<>> unfinished_;
};

}  // namespace stagehand
