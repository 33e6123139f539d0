// Which Python packages use a GPU, and what each is built for.
#pragma once

#include "gpu/software/libraries.hpp"
#include "script/python_imports.hpp"
#include "sys/environment.hpp"

namespace stagehand {

// Of the packages that are imported. If the program is not known, those of the frameworks that are
// installed are alternatives. With no prefix, those on $PYTHONPATH.
std::vector<Use> package_uses(const std::string& prefix, const Environment& variables,
                              const Imports& imports, Libraries& libraries);

// The CUDA release that conda installed there.
std::optional<Build> conda_toolkit(const std::string& prefix);

}  // namespace stagehand
