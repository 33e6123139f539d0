// What a task sees in place of its real directories. This is all that is mounted with root's help:
// the caller has the user's ids, and of root's capabilities only the one that mounts.
#pragma once

#include <span>

#include "sys/mounts.hpp"
#include "sys/record.hpp"

namespace stagehand {

struct Mount {
  std::string path;        // a real path
  std::string copy;        // empty for an overlay, which the user has made
  Strings passthroughs{};  // names in it that lead to the real files
  Strings read_only_passthroughs{};
  bool is_read_only = false;

  static void members(auto& self, auto each) {
    each("path", self.path);
    each("copy", self.copy);
    each("shown", self.passthroughs);
    each("shown_read_only", self.read_only_passthroughs);
    each("read_only", self.is_read_only);
  }
};

inline constexpr size_t kMostPassthroughs = 1000;
inline constexpr size_t kMostMounts = 32;

// Whether this process can mount at all.
Result<> check_mounting();

// Gives the process a mount namespace of its own, with these mounts in it. There is an overlay for
// each mount that has no copy. `shared` are the roots of stage.shared and stage.sealed.
// `watcher` is a socket to the supervisor, or -1.
Result<> enter_view(std::span<const Mount> mounts, std::span<const Fd> overlays,
                    const Strings& shared, int watcher);

// A task's view, as its supervisor sees it, also after the task has ended.
class EnteredView {
 public:
  // Waits for enter_view at the other end.
  static Result<EnteredView> receive(int socket);
  // Their places in the list that was entered.
  [[nodiscard]] std::vector<size_t> lost_mounts() const;

 private:
  Fd table_;
  Strings keys_;
};

}  // namespace stagehand
