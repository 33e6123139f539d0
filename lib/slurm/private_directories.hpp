// The directories of which Slurm gives each job an empty one of its own, such as /tmp.
// A job cannot see what root makes there, and Slurm empties them before the epilog runs.
#pragma once

#include <string>

#include "sys/strings.hpp"

namespace stagehand {

class PrivateDirectories {
 public:
  // By job_container.conf or namespace.yaml, where slurm.conf names the plugin that reads it.
  PrivateDirectories(const std::string& slurm_conf, const std::string& node);

  // Whether an absolute path is one of them, or lies in one.
  [[nodiscard]] bool hold(const std::string& path) const;

  // Whether a job's files may go in this directory in their place. A job that fills the disk of
  // slurmd's spool drains the node, which the site may have set these up to prevent.
  [[nodiscard]] bool can_give_way_to(const std::string& directory) const;

 private:
  Strings patterns_;
  std::string base_path_;
  std::string spool_;
};

}  // namespace stagehand
