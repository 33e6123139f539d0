#pragma once

#include "stage/workspace.hpp"

namespace stagehand {

// `named` is the job's $TMPDIR. Gives that if it is on a local disk, and else /tmp or /var/tmp.
std::string temporary_root(const std::string& named);
// The same for a run that has an epilog, before which Slurm may empty the job's private /tmp.
Result<std::string> lasting_root(const Workspace& workspace, const std::string& named,
                                 const std::string& slurm_conf);

}  // namespace stagehand
