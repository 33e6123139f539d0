// Giving a complete copy its remote name, where another file has that name.
#pragma once

#include <map>

#include "sync/name_lock.hpp"
#include "sync/pair.hpp"

namespace stagehand {

struct Placing {
  bool may_replace = false;     // the result has the flag "replace"
  bool is_interrupted = false;  // its writer was killed, so it replaces nothing
  bool gives_way = false;       // it is dropped if another has written the name
  std::string name{};           // its name in the index
};

// What the name that `place` gives does not tell.
struct Landing {
  std::string behind_link{};  // the file that took the contents, if the name is a link
  bool was_taken = false;
  bool over_unseen = false;  // it replaced a file that the job never saw
};

// Safe for threads.
class Placer {
 public:
  explicit Placer(Pair& pair) : pair_(pair) {}
  // As CopyOptions::on_clash. The remote file is compared with its entry under the name's lock.
  Result<std::string> place(const Arrival& arrival, const Placing& placing);
  // Once for each path that has been placed.
  Landing take_landing(const std::string& destination);

 private:
  Result<std::string> place_at(const Arrival& arrival, const Placing& placing,
                               const IndexEntry& base, bool is_behind_link, Landing& landing);
  Result<std::string> through_link(const Arrival& arrival, const Placing& placing,
                                   const IndexEntry& base, Landing& landing);
  Result<std::string> land_beside(const Arrival& arrival, const IndexEntry& base,
                                  std::string_view reason);
  Result<> keep_rights(const Arrival& arrival, const FileInfo& there, const IndexEntry* seen,
                       Change remote);
  bool is_older(const NameLock& lock, const FileInfo& there, const FileInfo& just_written);
  bool is_other_input(const std::string& path, const FileInfo& there);

  Pair& pair_;
  FirstAcls first_acls_;
  std::mutex landing_mutex_;
  std::map<std::string, uint64_t> landed_;  // beside others, with the checksums of their starts
  std::mutex mutex_;                        // for all that follows
  std::map<uint32_t, int64_t> skews_;       // of each file server's clock
  std::optional<std::vector<size_t>> inputs_;
  std::map<std::string, Landing> landings_;
};

}  // namespace stagehand
