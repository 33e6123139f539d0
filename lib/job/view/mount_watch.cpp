#include "job/view/mount_watch.hpp"

#include "stage/results/upper_layer.hpp"
#include "sys/messages.hpp"
#include "sys/pause.hpp"

namespace stagehand {

MountWatch::MountWatch(const Job& job, std::vector<Mount> mounts, Fd socket)
    : job_(job),
      mounts_(std::move(mounts)),
      has_copy_(job.context().layout.is_in_place()),
      socket_(std::move(socket)),
      thread_([this](const std::stop_token& stop) {
        if (auto view = EnteredView::receive(socket_.get())) view_ = std::move(*view);
        while (view_ && pause_for(stop, 1s)) look();
      }) {}

void MountWatch::look() {
  for (const size_t index : view_ ? view_->lost_mounts() : std::vector<size_t>{}) {
    // While the directory has another name, its old path leads nowhere, as it would unstaged.
    if (index >= mounts_.size() || lost_.contains(index) || !info_of(mounts_[index].path)) continue;
    lost_.insert(index);
    warn(
        text("the copy of {} is no longer mounted, since this node lost sight of that name for a "
             "moment; full paths now lead to the real files",
             mounts_[index].path));
  }
}

bool MountWatch::finish() {
  thread_ = {};
  look();
  bool is_in_doubt = false;
  for (const size_t index : lost_) {
    // A job that only read there has gone on with what an unstaged one would read.
    if (!(has_copy_ && index == 0) && !has_written_in_layer(job_, index - (has_copy_ ? 1 : 0)))
      continue;
    is_in_doubt = true;
    complain(
        text("the job may have read older files in {} than it had written, since it lost its "
             "mount; check its results, or run it again",
             mounts_[index].path));
  }
  return is_in_doubt;
}

}  // namespace stagehand
