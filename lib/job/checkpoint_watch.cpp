#include "job/checkpoint_watch.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "stage/full_disk.hpp"
#include "sys/lease.hpp"
#include "sys/path.hpp"
#include "sys/pause.hpp"
#include "sys/process_table.hpp"

namespace stagehand {

CheckpointWatch::CheckpointWatch(const Workspace& workspace, Checkpoints checkpoints,
                                 const Supervisor& supervisor)
    : scratch_(workspace.scratch()),
      known_as_(workspace.known_as()),
      checkpoints_(std::move(checkpoints)),
      supervisor_(supervisor),
      workspace_(workspace) {}

void CheckpointWatch::start() {
  events_ = Fd(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  wake_ = Fd(eventfd(0, EFD_CLOEXEC));
  if (!events_ || !wake_) return;  // then only a job that ends by itself has whole checkpoints
  watch_tree("", Files::were_there);
  thread_ = std::jthread([this](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      std::array<pollfd, 2> watched{{{events_.get(), POLLIN, 0}, {wake_.get(), POLLIN, 0}}};
      poll(watched.data(), watched.size(), !undecided_.empty() ? 50 : open_.empty() ? -1 : 100);
      read_events(stop);
      find_writers();
      std::erase_if(undecided_, [&](const auto& waiting) {
        if (wall_clock() - waiting.second < kSettle || supervisor_.may_be_ending()) return false;
        const auto info = info_of(join_path(scratch_, waiting.first), Links::keep);
        if (info) enter_if_whole(waiting.first, *info, Task::running_or_killed);
        return true;
      });
      best_effort(facts_.flush());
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
    if (files == Files::were_there) return;
    if (is_being_written(join_path(scratch_, name)))
      return open_[name].times.push_back(wall_clock());
    undecided_[name] = write_events_[name].closed = wall_clock();
  };
  checkpoints_.for_each(below, visit, [&](const std::string& name) {
    const int watch = inotify_add_watch(events_.get(), join_path(scratch_, name).c_str(),
                                        IN_OPEN | IN_CLOSE | IN_MOVED_TO | IN_CREATE | IN_ONLYDIR);
    if (watch >= 0) directories_[watch] = name;
  });
}

void CheckpointWatch::read_events(const std::stop_token& stop) {
  alignas(inotify_event) std::array<char, 16384> block;
  const ssize_t filled = read(events_.get(), block.data(), block.size());
  // On a busy node, a file that a signal has closed must not get an earlier time than the signal.
  while (filled > 0 && stop.stop_possible() && supervisor_.has_unread_signal() &&
         pause_for(stop, 1ms)) {
  }
  const int64_t now = wall_clock();
  for (ssize_t at = 0; at < filled;) {
    const auto* event = reinterpret_cast<const inotify_event*>(&block[at]);
    at += static_cast<ssize_t>(sizeof(inotify_event) + event->len);
    if ((event->mask & IN_Q_OVERFLOW) != 0) watch_tree("", Files::are_new);
    if (event->len == 0 || !directories_.contains(event->wd)) continue;
    const std::string name = join_path(directories_[event->wd], event->name);
    if ((event->mask & IN_ISDIR) != 0) {
      if ((event->mask & (IN_CREATE | IN_MOVED_TO)) != 0) watch_tree(name, Files::are_new);
    } else if (checkpoints_.cover(name)) {
      note_event(name, event->mask, now);
    }
  }
}

void CheckpointWatch::note_event(const std::string& name, uint32_t mask, int64_t now) {
  if ((mask & IN_CREATE) != 0) return;
  Open& open = open_[name];
  if ((mask & IN_OPEN) != 0) return open.times.push_back(now);
  if ((mask & IN_CLOSE_NOWRITE) != 0) {
    if (!open.times.empty()) open.times.pop_back();
    if (open.times.empty()) open_.erase(name);
    return;
  }
  write_events_[name] = {.opened = open.times.empty() ? 0 : open.times.front(),
                         .closed = now,
                         .renamed = (mask & IN_MOVED_TO) != 0,
                         .writer_listens = open.writer_listens,
                         .met_full_disk = disk_is_full(workspace_)};
  undecided_[name] = now;
  open_.erase(name);
  logs_.erase(name);
  find_logs(name, now);
}

// A part of a checkpoint may also be open while another is finished, but not since the job's early
// days, and not while that other is finished twice.
void CheckpointWatch::find_logs(const std::string& finished, int64_t now) {
  if (now - supervisor_.ending().struck < kSettle) return;
  for (auto& [name, open] : open_) {
    const int64_t lead = open.times.empty() ? 0 : now - open.times.front();
    if (lead < kNanosecondsASecond || logs_.contains(name)) continue;
    const int64_t first = open.outlasted.try_emplace(finished, now).first->second;
    if (lead < (now - started_) / 2 && now - first < kNanosecondsASecond) continue;
    const std::string path = join_path(scratch_, name);
    const auto info = info_of(path, Links::keep);
    if (!info || !is_being_written(path)) continue;
    facts_.add(fact::log(name, *info));
    logs_.insert(name);
  }
}

// After a signal it is too late to ask. This takes a hundredth of the time, at most.
void CheckpointWatch::find_writers() {
  const auto start = Clock::now();
  const auto is_unknown = [&](const auto& one) {
    return !one.second.writer_listens && !logs_.contains(one.first);
  };
  if (start < next_census_ || std::ranges::none_of(open_, is_unknown)) return;
  for (const pid_t process : descendants_of(getpid())) {
    for (const auto& path :
         catches_signal(process, SIGTERM) ? files_written_by(process) : Strings{}) {
      const auto open = open_.find(std::string(path_below(known_as_, path).value_or("")));
      if (open != open_.end()) open->second.writer_listens = true;
    }
  }
  next_census_ = start + 100 * (Clock::now() - start);
}

void CheckpointWatch::enter_if_whole(const std::string& name, const FileInfo& info, Task task) {
  WriteEvents events = write_events_[name];
  if (info.modified > events.closed) events = {};
  events.modified = info.modified;
  const Ending signal = supervisor_.ending(events.closed == 0 ? INT64_MAX : events.closed);
  // How the task ended tells nothing of what an earlier signal did.
  if (signal.began != 0 && signal.began != supervisor_.ending().began)
    task = Task::running_or_killed;
  // A file that was closed before the signal came has no need to wait for it.
  const bool signal_came_later = supervisor_.ending().began > signal.began && events.closed != 0;
  const Completeness completeness =
      judge(events, signal, task, signal_came_later ? INT64_MAX : wall_clock());
  if (completeness == Completeness::cut_off || is_being_written(join_path(scratch_, name))) return;
  facts_.add(fact::whole(name, info));
  if (events.renamed) facts_.add(fact::renamed(name, info));
  if (completeness == Completeness::sure && !events.met_full_disk)
    facts_.add(fact::sound(name, info));
}

void CheckpointWatch::settle(int status) {
  stop();
  // Bounded, since other tasks may still be at work.
  pollfd waiting{events_.get(), POLLIN, 0};
  for (int reads = 0; reads < 100 && poll(&waiting, 1, 0) > 0; ++reads) read_events();
  const bool was_told_to_end = supervisor_.ending().began != 0;
  const bool exited =
      exited_by_choice(status) || (was_told_to_end && supervisor_.orphan_ended_cleanly());
  if (status != 0 && !was_told_to_end) facts_.add(fact::failed());
  checkpoints_.for_each("", [&](const std::string& name, const FileInfo& info) {
    enter_if_whole(name, info, exited ? Task::exited : Task::running_or_killed);
  });
  best_effort(facts_.flush());
}

}  // namespace stagehand
