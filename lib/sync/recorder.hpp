// Entering files that come in, so that a later look can tell what the job has changed.
#pragma once

#include <deque>

#include "sync/pair.hpp"

namespace stagehand {

// Safe for threads.
class Recorder {
 public:
  // `flags` go in each entry.
  Recorder(Index& index, std::string local, std::string remote, uint32_t flags = 0);
  // For a copy of inputs, which enters each file and each directory that it lists.
  CopyOptions options();
  // `source` is where it came from, if it is a copy, and `there` what was read.
  void add_file(const std::string& path, const FileInfo& written, const std::string& source = "",
                const FileInfo& there = {}, std::optional<uint64_t> sum = {});
  // `there` is the remote directory of the same name, if this stands for it.
  void add_directory(const std::string& path, const FileInfo& there = {});
  Result<> flush();
  // For a link that staging has made, with the directories above it.
  Result<> add_link(const std::string& name);

 private:
  void put_settled();

  Index& index_;
  std::string local_;
  std::string remote_;
  uint32_t flags_;
  bool is_in_memory_;  // there, a write through mmap may change no time
  std::mutex mutex_;
  // File times move in ticks, so a file that came in this one could change and keep them all.
  std::deque<IndexEntry> recent_;
};

// Others make and remove files of their own while a directory is copied.
Problems without_vanished(const Problems& problems);

}  // namespace stagehand
