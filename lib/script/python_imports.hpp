// What a run of Python imports, by its source and that of the modules that it leads to.
#pragma once

#include <map>

#include "script/commands.hpp"
#include "sys/environment.hpp"

namespace stagehand {

struct Imported {
  std::string place;  // a package's directory, or a compiled module
  Certainty certainty = Certainty::certain;
};

struct Imports {
  std::map<std::string, Imported> packages;  // by their top names; those that are installed
  bool is_known = false;  // the program's own source was found, and names what it imports
};

// For the words of a command whose kind is python. `sites` is its sys.path.
Imports imports_of(const Strings& words, const Strings& sites, const Environment& variables);

// Those whose GPU code lies in places that python_packages.cpp knows.
const Strings& frameworks();
inline bool is_framework(std::string_view name) { return has(frameworks(), name); }

}  // namespace stagehand
