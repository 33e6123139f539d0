// Gathers what a job's programs and environments hold, as a survey comes upon them.
#pragma once

#include <set>

#include "gpu/software/libraries.hpp"
#include "script/python_imports.hpp"
#include "sys/environment.hpp"

namespace stagehand {

class Inventory {
 public:
  explicit Inventory(const Environment& at_start);

  void add_program(const std::string& path, const Environment& variables, Certainty certainty);
  // For the command of a Python that runs in the environment at `prefix`, which may be empty.
  void add_python(const std::string& prefix, const Strings& command, const Environment& variables,
                  Certainty certainty);
  // What was found elsewhere, as in a container.
  void add(Software software);
  // The active environment and the loaded modules, where a script ends. The environment says
  // nothing if every command of the job is accounted for.
  void add_surroundings(const Environment& variables, bool is_accounted_for);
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
  std::vector<Use> uses_in(const std::string& prefix, const Imports& imports,
                           const Environment& variables);
  void look_for_driver(const Environment& variables);

  Libraries libraries_;
  std::string inherited_;  // the environment that was active at the start
  Software software_;
  std::vector<PythonUse> python_;
  std::vector<Use> surroundings_;
  std::set<std::string> seen_;
  bool replaces_inherited_ = false;
  bool has_unknown_python_ = false;
  bool packages_change_ = false;
  bool runs_elsewhere_ = false;
};

}  // namespace stagehand
