// Gathers what a job's programs and environments hold, as a survey comes upon them.
#pragma once

#include <set>

#include "gpu/software/libraries.hpp"
#include "sys/environment.hpp"

namespace stagehand {

class Inventory {
 public:
  explicit Inventory(const Environment& at_start);

  // `choice` is as in Use.
  void add_program(const std::string& path, const Environment& variables,
                   const std::string& choice);
  // For a Python that runs in the environment at `prefix`, which may be empty.
  void add_python(const std::string& prefix, const Strings& imported, const Environment& variables,
                  bool conditional);
  // The active environment and the loaded modules, where a script ends.
  void add_surroundings(const Environment& variables);
  // The job installs packages, so what its environments hold now says nothing.
  void doubt_packages() { packages_change_ = true; }
  // The job runs software from elsewhere, so its surroundings say nothing.
  void doubt_surroundings() { runs_elsewhere_ = true; }

  Software software() &&;

 private:
  struct PythonUse {
    std::string prefix;
    Use use;
  };
  std::vector<Use> uses_in(const std::string& prefix, const Strings& imported,
                           const Environment& variables);
  void look_for_driver(const Environment& variables);

  Libraries libraries_;
  std::string inherited_;  // the environment that was active at the start
  Software software_;
  std::vector<PythonUse> python_;
  std::vector<Use> surroundings_;
  std::set<std::string> seen_;
  bool replaces_inherited_ = false;
  bool packages_change_ = false;
  bool runs_elsewhere_ = false;
};

}  // namespace stagehand
