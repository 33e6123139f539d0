#include "job/checkpoint_watch.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "sys/path.hpp"

namespace stagehand {
namespace {

// If a signal closed the file, it reaches us too within this time.
constexpr int64_t kSettle = 200'000'000;
// A writer that goes on for this long after a signal has survived it.
constexpr int64_t kSurvival = 50'000'000;

}  // namespace

bool is_whole(const Sighting& file, const Ending& ending, Task task, int64_t now) {
  const bool exited = task == Task::exited;
  if (file.renamed) return true;
  if (ending.began == 0) return exited || (file.closed != 0 && now - file.closed >= kSettle);
  if (file.closed != 0 && file.closed < ending.began) return true;
  return file.modified > ending.struck + kSurvival || (exited && file.opened > ending.began);
}

CheckpointWatch::CheckpointWatch(const Workspace& workspace, Checkpoints checkpoints,
                                 const Supervisor& supervisor)
    : scratch_(workspace.scratch()),
      checkpoints_(std::move(checkpoints)),
      supervisor_(supervisor),
      manifest_(workspace.directory()) {}

void CheckpointWatch::start() {
  events_ = Fd(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  wake_ = Fd(eventfd(0, EFD_CLOEXEC));
  if (!events_ || !wake_) return;  // then only a job that ends by itself has whole checkpoints
  watch_tree("", Files::were_there);
  thread_ = std::jthread([this](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      std::array<pollfd, 2> watched{{{events_.get(), POLLIN, 0}, {wake_.get(), POLLIN, 0}}};
      poll(watched.data(), watched.size(), undecided_.empty() ? -1 : 50);
      read_events();
      std::erase_if(undecided_, [&](const auto& waiting) {
        if (wall_clock() - waiting.second < kSettle) return false;
        const auto info = info_of(join_path(scratch_, waiting.first), Links::keep);
        if (info) enter_if_whole(waiting.first, *info, Task::running_or_killed);
        return true;
      });
      best_effort(manifest_.flush());
    }
  });
}

void CheckpointWatch::stop() {
  if (!thread_.joinable()) return;
  thread_.request_stop();
  eventfd_write(wake_.get(), 1);
  thread_.join();
}

// Files may have been written in a new directory before it is watched.
void CheckpointWatch::watch_tree(const std::string& below, Files files) {
  const auto visit = [&](const std::string& name, const FileInfo& /*info*/) {
    if (files == Files::were_there || is_being_written(join_path(scratch_, name))) return;
    undecided_[name] = sightings_[name].closed = wall_clock();
  };
  checkpoints_.for_each(below, visit, [&](const std::string& name) {
    const int watch =
        inotify_add_watch(events_.get(), join_path(scratch_, name).c_str(),
                          IN_OPEN | IN_CLOSE_WRITE | IN_MOVED_TO | IN_CREATE | IN_ONLYDIR);
    if (watch >= 0) directories_[watch] = name;
  });
}

void CheckpointWatch::read_events() {
  alignas(inotify_event) std::array<char, 16384> block;
  const ssize_t filled = read(events_.get(), block.data(), block.size());
  const int64_t now = wall_clock();
  for (ssize_t at = 0; at < filled;) {
    const auto* event = reinterpret_cast<const inotify_event*>(&block[at]);
    at += static_cast<ssize_t>(sizeof(inotify_event) + event->len);
    if ((event->mask & IN_Q_OVERFLOW) != 0) watch_tree("", Files::are_new);
    if (event->len == 0 || !directories_.contains(event->wd)) continue;
    const std::string name = join_path(directories_[event->wd], event->name);
    if ((event->mask & IN_ISDIR) != 0) {
      if ((event->mask & IN_OPEN) == 0) watch_tree(name, Files::are_new);
    } else if (checkpoints_.cover(name)) {
      Sighting& sighting = sightings_[name];
      if ((event->mask & IN_OPEN) != 0) sighting.opened = now;
      if ((event->mask & (IN_CLOSE_WRITE | IN_MOVED_TO)) == 0) continue;
      sighting.renamed = (event->mask & IN_MOVED_TO) != 0;
      undecided_[name] = sighting.closed = now;
    }
  }
}

void CheckpointWatch::enter_if_whole(const std::string& name, const FileInfo& info, Task task) {
  Sighting sighting = sightings_[name];
  sighting.modified = info.modified;
  if (info.modified > sighting.closed)
    sighting = {.opened = sighting.opened, .modified = info.modified};
  if (is_whole(sighting, supervisor_.ending(), task, wall_clock()) &&
      !is_being_written(join_path(scratch_, name))) {
    manifest_.add(fact::whole(name, info));
  }
}

void CheckpointWatch::settle(int status) {
  stop();
  // Bounded, since other tasks may still be at work.
  pollfd waiting{events_.get(), POLLIN, 0};
  for (int reads = 0; reads < 100 && poll(&waiting, 1, 0) > 0; ++reads) read_events();
  const bool exited = WIFEXITED(status) && WEXITSTATUS(status) < 128;
  checkpoints_.for_each("", [&](const std::string& name, const FileInfo& info) {
    enter_if_whole(name, info, exited ? Task::exited : Task::running_or_killed);
  });
  best_effort(manifest_.flush());
}

}  // namespace stagehand
