// What happens when a result's name is taken at the destination.
#pragma once

#include <map>
#include <mutex>

#include "copy/copy.hpp"
#include "stage/baselines.hpp"
#include "stage/manifest.hpp"
#include "stage/workspace.hpp"
#include "sync/name_lock.hpp"

namespace stagehand {

// What is known of the file that has the name.
struct Occupant {
  bool untouchable = false;  // a directory, a device, or one of Slurm's own files
  bool ours = false;         // the version that this run delivered
  bool seen = false;         // the version that was staged in
  bool newer = false;        // written since the job started
  bool behind_link = false;
  bool may_replace = false;          // the result has the flag "replace"
  bool unasked = false;              // no option staged it, so it may be an earlier job's result
  bool against_interrupted = false;  // the result's writer was killed
};

enum class Resolution : uint8_t { replace, move_older_away, land_beside };

Resolution resolve(const Occupant& occupant);

struct ClashRules {
  bool may_replace = false;
  bool behind_link = false;
};

class ClashSettler {
 public:
  ClashSettler(const Workspace& workspace, Manifest& manifest, const Baselines& baselines)
      : workspace_(workspace),
        manifest_(manifest),
        baselines_(baselines),
        scratch_(workspace.scratch()) {}

  // As CopyOptions::on_clash.
  Result<std::string> settle(const Arrival& arrival, ClashRules rules);
  // So that a later version from this run may replace it.
  void note_written(const Copied& copied);
  // For the user: what was moved, or landed under another name.
  [[nodiscard]] Strings notes() const;

 private:
  Result<std::string> settle_at(const Arrival& arrival, ClashRules rules);
  Result<std::string> through_link(const Arrival& arrival, ClashRules rules);
  Result<std::string> land_beside(const Arrival& arrival, std::string_view reason);
  Result<> move_older_away(const Arrival& arrival);
  Result<> replace(const Arrival& arrival, const std::string& name);
  [[nodiscard]] std::string name_in_scratch(const Arrival& arrival) const;
  [[nodiscard]] bool is_ours(const Arrival& arrival, const std::string& name,
                             const FileInfo& there) const;
  [[nodiscard]] bool was_seen(const Arrival& arrival, const FileInfo& there, bool is_newer) const;
  [[nodiscard]] bool is_slurms(const FileInfo& there) const;
  int64_t start_by_server(const NameLock& lock, const FileInfo& just_written);
  Result<> keep_rights(const Arrival& arrival, const FileInfo& there, bool job_knew_it);
  void note(std::string message);

  const Workspace& workspace_;
  Manifest& manifest_;
  const Baselines& baselines_;
  std::string scratch_;
  std::map<std::string, uint64_t> landed_;  // beside others, with the checksums of their starts
  std::mutex landing_;
  std::map<uint32_t, int64_t> skews_;  // of each file server's clock
  FirstAcls first_acls_;
  mutable std::mutex mutex_;
  Strings notes_;
  uint64_t note_count_ = 0;
};

}  // namespace stagehand
