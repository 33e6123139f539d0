// What a job's command and scripts suggest that it does. These are guesses: they may choose speed,
// a message or the real directory, and never what a file holds.
#pragma once

#include <set>

#include "sys/environment.hpp"

namespace stagehand {

struct Hints {
  Strings environments;   // the prefixes of the Python environments that it runs programs from
  std::string company;    // how it works with others through the directory, such as "runs git"
  bool installs = false;  // packages
  bool runs_container = false;
  bool binds_home = false;  // in a container of enroot's
  bool sets_tmpdir = false;
  bool puts_at_exit = false;
  bool names_scratch = false;  // as $STAGE_DIR
  Strings
      striped;  // real paths that it gives to lfs and the like; empty for one that cannot be told
  // Globs. One that is not absolute is a last name, in a directory that cannot be told.
  std::set<std::string> named;
  std::set<std::string> replaced;  // it removes, moves or rebuilds them

  // Both take a real path. To replace a directory is to replace all that is in it.
  [[nodiscard]] bool names(const std::string& path) const;
  [[nodiscard]] bool replaces(const std::string& path) const;
};

// `options` are those of sbatch or srun that put the command in a container.
Hints hints_of(const Strings& command, Environment variables, const std::string& directory,
               const Strings& options = {});

}  // namespace stagehand
