// Conda environments and venvs: where they are, and where their Python looks for packages.
#pragma once

#include "sys/environment.hpp"

namespace stagehand {

bool is_python_environment(const std::string& prefix);
// Empty if there is none.
std::string active_environment(const Environment& variables);
// For a name or a path, as "conda activate" takes it. Empty unless exactly one fits.
std::string find_conda_environment(const std::string& name, const Environment& variables);

// In the order of sys.path. With no prefix, those on $PYTHONPATH.
Strings site_directories(const std::string& prefix, const Environment& variables);

// Empty if the file cannot be read.
Strings lines_of(const std::string& path);
// From a line "NAME = VALUE" or "NAME: TYPE = VALUE", without quotes.
std::string python_setting(const Strings& lines, std::string_view name);

}  // namespace stagehand
