// Entering what is staged, so that delivery can tell what the job has changed.
#pragma once

#include <deque>

#include "stage/baselines.hpp"
#include "stage/manifest.hpp"
#include "stage/selection.hpp"

namespace stagehand {

// Safe for threads.
class Recorder {
 public:
  Recorder(const Workspace& workspace, const Places& places);

  // `twin` is the path that it is a copy of, and `sum` its checksum, where those are known.
  void add_file(const std::string& path, const FileInfo& written, const std::string& twin,
                std::optional<uint64_t> sum);
  void add_directory(const std::string& path);
  Manifest& manifest() { return manifest_; }
  Result<> flush();

 private:
  void settle();

  const Places& places_;
  Manifest manifest_;
  Baselines baselines_;
  bool in_memory_;  // there, a write through mmap may change no time
  std::mutex mutex_;
  // File times move in ticks, so a file that was staged in this one could change and keep them all.
  std::deque<std::pair<int64_t, Baseline>> recent_;
};

}  // namespace stagehand
