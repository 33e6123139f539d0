// Where a job's scratch goes under the root "$TMPDIR".
#pragma once

#include "slurm/private_directories.hpp"
#include "stage/workspace.hpp"

namespace stagehand {

class TemporaryRoots {
 public:
  // `named` is the job's $TMPDIR. `slurm_conf` is empty for a run that has no epilog.
  TemporaryRoots(const std::string& named, const std::string& slurm_conf, std::string node);

  // The job's $TMPDIR if that is on a local disk, and else /tmp or /var/tmp.
  [[nodiscard]] const std::string& usual() const { return usual_; }
  // Whether results need another root: Slurm empties the usual one before the epilog, or it is in a
  // /tmp that a reboot empties.
  [[nodiscard]] bool is_emptied() const;
  // That other root.
  [[nodiscard]] Result<std::string> lasting(const Workspace& workspace) const;

 private:
  std::string node_;
  PrivateDirectories private_;
  std::string usual_;
};

}  // namespace stagehand
