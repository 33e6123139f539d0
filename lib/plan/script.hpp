// Reading a batch script's options, as sbatch does.
#pragma once

#include <optional>

#include "sys/strings.hpp"

namespace stagehand {

// The words of the #SBATCH lines that come before the first command.
Strings script_directives(std::string_view script);

// Every value of --NAME=VALUE, --NAME VALUE, -L VALUE and -LVALUE among the words.
Strings option_values(const Strings& words, std::string_view name, char letter = 0);
// The last of them.
std::optional<std::string> option_value(const Strings& words, std::string_view name,
                                        char letter = 0);

}  // namespace stagehand
