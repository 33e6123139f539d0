// Small operations on text.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stagehand {

using Strings = std::vector<std::string>;

std::string_view trim(std::string_view value);
std::string_view without_byte_order_mark(std::string_view contents);
std::string lower(std::string_view value);
// The non-empty pieces between any of the separators.
Strings split(std::string_view value, std::string_view separators);
std::string join(const Strings& pieces, std::string_view separator);
bool holds(std::string_view value, std::string_view part);
bool holds_any(std::string_view value, std::initializer_list<std::string_view> parts);
bool has(const Strings& list, std::string_view value);
void add_once(Strings& list, std::string value);
// A decimal number, and nothing else.
std::optional<int64_t> to_integer(std::string_view value);
// "1 file", "2 files".
std::string count_of(uint64_t count, std::string_view noun);
// The candidate that takes the fewest edits to reach.
std::string nearest(std::string_view word, const Strings& candidates);
// Control characters and bytes that are not UTF-8 become \xNN, so that no name drives a terminal.
std::string printable(std::string_view value);
// In quotes, and cut short if it is long.
std::string excerpt(std::string_view value);
// Sixteen hex digits that are the same in every release (FNV-1a). Not for secrets.
std::string digest(std::string_view value);

}  // namespace stagehand
