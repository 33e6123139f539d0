// Sizes and times that are valid without a unit, but cannot be what their writer meant.
#pragma once

#include "config/yaml.hpp"

namespace stagehand {

// Fails for the first of them in a stagehand.yaml, with its likely spelling.
Result<> check_units(const YamlNode& top);

// Such as 72:00, which Slurm reads as minutes and seconds, and people as hours and minutes.
bool has_two_clock_parts(std::string_view typed);

}  // namespace stagehand
