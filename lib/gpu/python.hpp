// Conda environments and venvs: where they are, and which GPU packages they hold.
#pragma once

#include "gpu/libraries.hpp"
#include "sys/environment.hpp"

namespace stagehand {

bool is_python_environment(const std::string& prefix);
// Empty if there is none.
std::string active_environment(const Environment& variables);
// For a name or a path, as "conda activate" takes it. Empty unless exactly one fits.
std::string find_conda_environment(const std::string& name, const Environment& variables);

// The top-level names that Python source imports.
Strings imported_names(std::string_view source);

struct Package {
  std::string name;  // as it is imported
  Build build;
};

// Those that the environment's Python would find. With no prefix, those on $PYTHONPATH.
std::vector<Package> gpu_packages(const std::string& prefix, const Environment& variables,
                                  const Strings& imported, Libraries& libraries);

// The CUDA release that conda installed there.
std::optional<Build> conda_toolkit(const std::string& prefix);

}  // namespace stagehand
