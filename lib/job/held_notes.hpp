// Notes in the user's home of results that are held on a node, so that a login node can list them.
// Where the home takes no note of undelivered results, an empty file in the origin marks them.
#pragma once

#include "stage/workspace.hpp"
#include "store/run.hpp"

namespace stagehand {

struct HeldNote {
  std::string file;  // the note's own
  std::string job;
  std::string node;
  std::string origin{};
  std::string path{};
  std::string account{};
  std::string partition{};
  int64_t expires = 0;                   // the results stay at least until then
  std::optional<std::string> removal{};  // what the user is told, once the node has deleted them
  std::optional<bool>
      is_running{};  // it was written while the job ran, and says nothing of its end
  // The job's name, if its destinations lack results, so that a successor must not start.
  std::optional<std::string> undelivered{};
  std::string user{};  // in a list of everyone's; not stored

  static void members(auto& self, auto each) {
    each("job", self.job);
    each("node", self.node);
    each("origin", self.origin);
    each("path", self.path);
    each("account", self.account);
    each("partition", self.partition);
    each("expires", self.expires);
    each("removal", self.removal);
    each("running", self.is_running);
    each("undelivered", self.undelivered);
  }

  // The store that has the run.
  [[nodiscard]] std::string store() const;
};

// Why a scratch is held: results have not arrived, or only files that no pattern names.
enum class Hold : uint8_t { undelivered, unlisted };
// Fails if the home takes no note. Does nothing if its note says so already.
Result<> write_held_note(const Workspace& workspace, Seconds keep, Hold hold);
// An epilog may be unable to write in the user's home, as without a Kerberos ticket.
Result<> write_running_note(const Workspace& workspace);
bool has_running_note(const Workspace& workspace);
Result<> write_removal_note(const Workspace& workspace, const std::string& message);
void remove_held_note(const Workspace& workspace);
// Those of `jobs`, or all if it is empty.
std::vector<HeldNote> read_held_notes(const std::string& home, const Strings& jobs = {});

// The undelivered results that are marked in `origin`. A mark has only a digest of the job's name.
struct HeldMark {
  std::string file;
  RunName run;
  std::string name_digest;
};
std::vector<HeldMark> read_held_marks(const std::string& origin);

}  // namespace stagehand
