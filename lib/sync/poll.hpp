// Finding others' changes in a remote directory, with a fixed number of requests for each look.
#pragma once

#include <map>

#include "sync/pair.hpp"

namespace stagehand {

// The looks take the names in turn, so seven of them cover 60 names. In a larger directory, the
// directories get half of the requests, since they show new and removed files.
class RemotePoll {
 public:
  struct News {
    Strings names;                 // to pull
    bool top_has_changed = false;  // as it does when it is renamed
  };
  // `top` is the pair's remote directory, wherever that is now.
  News look(const Pair& pair, const Dir& top);

 private:
  void check(const Pair& pair, const Dir& top, const IndexEntry& entry, News& news);
  void list(const Pair& pair, const Dir& top, const std::string& name, News& news);

  // A name that stays as it is after a pull is tried less and less often.
  struct Attempt {
    Stamp stamp;
    uint64_t wait = 0;  // in looks
    uint64_t next = 0;
  };
  bool is_worth_a_pull(const Pair& pair, const std::string& name, const Stamp& there);

  uint64_t looks_ = 0;
  std::map<std::string, Attempt> attempts_;
  int credit_ = 0;  // requests; a listing may overdraw it
  std::array<std::string, 2> cursors_;
  std::map<std::string, int64_t> listed_;  // the ctime that a directory had then
  std::set<std::string> unknown_;          // remote names that have no entry yet
};

}  // namespace stagehand
