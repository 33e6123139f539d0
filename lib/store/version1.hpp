// Runs that version 1 of the formats opened. They have an empty file for each stage, and no phase.
// The files stay as they are, since a supervisor from before the upgrade may still be using them.
#pragma once

#include "store/phase.hpp"
#include "store/run.hpp"

namespace stagehand {

inline bool is_version_1(const Run& run) { return !run.cluster; }

Result<Standing> standing_of_version_1(const Run& run, const Dir& work);

}  // namespace stagehand
