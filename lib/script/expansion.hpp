// What a shell would make of a word, as far as that can be told without running anything.
#pragma once

#include "sys/environment.hpp"

namespace stagehand {

// Stands in a word for a part that cannot be told.
inline constexpr const char* kUntold = "\x01";

inline bool is_told(std::string_view word) { return word.find(kUntold) == std::string_view::npos; }

// An unset variable is untold, since something that was not followed may have set it.
Strings expand_words(const Strings& words, const Environment& variables);
// For the right side of an assignment, which is not split.
std::string expand_value(std::string_view word, const Environment& variables);

// Sets $0, $1 and the rest, and $@.
void set_arguments(Environment& variables, const Strings& words);
// The NAME of NAME=VALUE or NAME+=VALUE; empty for any other word.
std::string assigned_name(std::string_view word);
// Relative to $PWD.
std::string full_path(std::string_view path, const Environment& variables);
// Puts a directory first in a list such as $PATH.
void prepend(Environment& variables, const std::string& list, const std::string& directory);

}  // namespace stagehand
