// A file that the job only appended to gets its new bytes appended at the destination, so that jobs
// can share it. Each byte arrives once, wherever a crash cuts this short.
#pragma once

#include "copy/options.hpp"
#include "stage/baselines.hpp"
#include "stage/manifest.hpp"

namespace stagehand {

// Whether the file is the one of the baseline, and no shorter. Its contents are looked at later.
// `was_sent`: this version went there, and may since have had others' lines added.
bool may_have_grown(const Baseline& baseline, const FileInfo& info, const std::string& destination,
                    bool was_sent);

struct Appending {
  std::string_view name;  // in scratch
  const Folder& folder;
  Entry& entry;
  const std::string& token;
  mode_t umask;
  Manifest& manifest;
  Baselines& baselines;
  Meter& meter;
};

// Gives false if it is no append after all, so that the file has to go whole.
Result<bool> append_new_bytes(const Appending& file);

}  // namespace stagehand
