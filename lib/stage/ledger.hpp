// Where a run's files are outside scratch, by name. The manifest can only be asked about a file
// that is at hand; this tells of those that have gone from scratch, and of all that a later run
// needs.
//
// work/returned is a line of Fields for each change, only appended to.
#pragma once

#include <map>
#include <mutex>

#include "stage/workspace.hpp"

namespace stagehand {

struct Placed {
  enum class Role : uint8_t {
    result,       // it is the user's
    provisional,  // it goes if the job removes it: a save made it, or --stage copied it
    checkpoint,
    gone,
  };

  std::string name;  // in scratch
  std::string path;
  Role role = Role::result;
  int64_t round = 0;   // when the delivery that brought it began; 0 if it was staged from there
  FileInfo there{};    // its kind, and where it may be removed later, its size and times
  uint64_t inode = 0;  // in the copy of an origin
  int64_t first_round = 0;  // of this name; not stored
};

using Placements = std::map<std::string, Placed, std::less<>>;

// Safe for threads.
class Ledger {
 public:
  explicit Ledger(const Workspace& workspace, const char* name = kLedgerName)
      : workspace_(workspace), name_(name) {}

  void add(const Placed& placed);
  // Whether all that was added has been stored.
  [[nodiscard]] Result<> check() const { return stored_; }
  // The last word on each name.
  [[nodiscard]] Placements read() const;

 private:
  const Workspace& workspace_;
  const char* name_;
  Fd file_;
  Result<> stored_;
  std::mutex mutex_;
};

}  // namespace stagehand
