// Finding the local files that have been renamed, replaced or removed.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <unordered_map>

#include "sync/index.hpp"

namespace stagehand {

// Local directories that the job has closed to itself. They are open for as long as this exists.
class ClosedDirectories {
 public:
  ClosedDirectories() = default;
  ClosedDirectories(const ClosedDirectories&) = delete;
  ClosedDirectories& operator=(const ClosedDirectories&) = delete;
  ~ClosedDirectories();
  void open(const std::string& path, const FileInfo& info);

 private:
  std::map<std::string, mode_t, std::greater<>> modes_;
};

// What the job has done to the names of the files that the index knows.
struct Moves {
  // Names that such a file has now.
  std::map<std::string, FileInfo> targets{};
  // The same for tiny files, which may be markers, that were renamed after larger ones were
  // written.
  std::map<std::string, FileInfo> late_targets{};
  // Names that have lost their files, by the identities of those.
  std::unordered_multimap<uint64_t, std::string> sources{};
  // The sources that have another file now.
  std::set<std::string, std::less<>> replaced{};
  std::shared_ptr<ClosedDirectories> closed = std::make_shared<ClosedDirectories>();
  bool was_final = false;  // an earlier look came after the job's end
};

// Looks only at the local end, and marks in the index what has been removed. Once the job has
// ended, only the first look does that, since the user may empty a held copy.
Result<Moves> find_moves(Index& index, const std::string& local, bool is_running);

// After the index has changed, in the same pass.
Result<Moves> find_moves_again(Index& index, const std::string& local, const Moves& first);

}  // namespace stagehand
