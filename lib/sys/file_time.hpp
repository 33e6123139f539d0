// File times move in ticks, which are whole seconds on Lustre, BeeGFS and ext4 with small inodes.
#pragma once

#include "sys/clock.hpp"
#include "sys/dir.hpp"

namespace stagehand {

// In nanoseconds, for the file system that has given a file this ctime.
int64_t tick_of(int64_t changed);

// The ctime, or a later mtime that is not in the future: on MooseFS a write sets only that.
int64_t last_change(const FileInfo& info);

// Waits until a write to the file would show in a time of it. Gives whether that took a wait.
bool outlast_tick(int64_t time, int64_t tick);
inline bool outlast_tick(const FileInfo& info) {
  return outlast_tick(last_change(info), tick_of(info.changed));
}

// Outlasts the tick, and brings `info` up to date. If the file has changed meanwhile, it can change
// once more and keep its new times.
Result<bool> changes_within_tick(const Fd& file, const std::string& path, FileInfo& info);

// Whether the copy has the modification time `given`, as finely as its file system keeps one.
bool has_time(const FileInfo& copy, int64_t given);

}  // namespace stagehand
