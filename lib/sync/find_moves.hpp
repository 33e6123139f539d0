// Finding the local files that have been renamed, replaced or removed.
#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "sync/index.hpp"

namespace stagehand {

// What the job has done to the names of the files that the index knows.
struct Moves {
  std::map<std::string, FileInfo> targets{};  // names that such a file has now
  std::unordered_multimap<uint64_t, std::string>
      sources{};                                  // by identity: names that have lost theirs
  std::set<std::string, std::less<>> replaced{};  // those of them that have another file
  bool was_final = false;                         // an earlier look came after the job's end
};

// Looks only at the local end, and marks in the index what has been removed. Once the job has
// ended, only the first look does that, since the user may empty a held copy.
Result<Moves> find_moves(Index& index, const std::string& local, bool is_running);

}  // namespace stagehand
