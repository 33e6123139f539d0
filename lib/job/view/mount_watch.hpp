// Linux detaches a mount, in every namespace, when a file server's client drops the name that it
// covers. From then on a full path leads to the real directory, and a relative one to the copy.
#pragma once

#include <set>
#include <thread>

#include "stage/transfer.hpp"
#include "store/view.hpp"

namespace stagehand {

class MountWatch {
 public:
  // The task tells of `mounts` on the socket, once it has entered them.
  MountWatch(const Job& job, std::vector<Mount> mounts, Fd socket);

  // For after the task has ended. Gives whether the job may have seen files that are out of date.
  bool finish();

 private:
  void look();

  const Job& job_;
  std::vector<Mount> mounts_;
  bool has_copy_;  // the first mount is that of --stage
  Fd socket_;
  std::optional<EnteredView> view_;
  std::set<size_t> lost_;
  std::jthread thread_;
};

}  // namespace stagehand
