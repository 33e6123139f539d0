// Which Python packages use a GPU, and what each is built for.
#pragma once

#include "gpu/software/libraries.hpp"
#include "sys/environment.hpp"

namespace stagehand {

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
