// A file that the job only appended to gets its new bytes appended at the destination, so that jobs
// can share it. Each byte arrives once, wherever a crash cuts this short.
#pragma once

#include "copy/options.hpp"
#include "stage/baselines.hpp"
#include "stage/manifest.hpp"

namespace stagehand {

// A save reads this much to be sure that a file has only grown. Of a larger one it takes samples,
// and the job's end reads it all.
inline constexpr uint64_t kCheapToCheck = 64U << 20U;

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
  bool is_provisional = false;  // the job may be in the middle of a line
  bool may_sample = false;
  bool may_share = true;  // with others' lines
  int64_t backdate = 0;   // as in CopyOptions
};

enum class Appended : uint8_t {
  all,
  nothing,  // it is no append after all, so the file has to go whole
  not_yet,  // others share the file, and the job has not finished its line
};

Result<Appended> append_new_bytes(const Appending& file);

}  // namespace stagehand
