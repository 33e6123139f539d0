// What happens when a result's name is taken at the destination.
#pragma once

#include <mutex>

#include "copy/copy.hpp"
#include "stage/manifest.hpp"
#include "stage/workspace.hpp"

namespace stagehand {

// What is known of the file that has the name.
struct Occupant {
  bool untouchable = false;  // a directory, a device, or one of Slurm's own files
  bool ours = false;         // the version that this run delivered
  bool seen = false;         // the version that was staged in
  bool newer = false;        // written since the job started
  bool behind_link = false;
  bool may_replace = false;  // the result has the flag "replace"
};

enum class Resolution : uint8_t { replace, move_older_away, land_beside };

Resolution resolve(const Occupant& occupant);

struct ClashRules {
  bool may_replace = false;
  bool behind_link = false;
};

class ClashSettler {
 public:
  ClashSettler(const Workspace& workspace, Manifest& manifest)
      : workspace_(workspace), manifest_(manifest), scratch_(workspace.scratch()) {}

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
  void note(std::string message);

  const Workspace& workspace_;
  Manifest& manifest_;
  std::string scratch_;
  mutable std::mutex mutex_;
  Strings notes_;
  uint64_t note_count_ = 0;
};

}  // namespace stagehand
