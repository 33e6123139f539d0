#include "sys/strings.hpp"

#include <algorithm>
#include <charconv>
#include <numeric>

#include "sys/format.hpp"

namespace stagehand {
namespace {

size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i <= to.size(); ++i) {
      const size_t changed = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({changed, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

// The length of the harmless UTF-8 character at the start, or 0.
size_t printable_length(std::string_view value) {
  const auto byte = [&](size_t i) { return static_cast<unsigned char>(value[i]); };
  if (byte(0) < 0x80) return byte(0) >= 0x20 && byte(0) != 0x7f ? 1 : 0;
  if (byte(0) < 0xc2 || byte(0) > 0xf4) return 0;
  const size_t length = 2 + (byte(0) >= 0xe0 ? 1 : 0) + (byte(0) >= 0xf0 ? 1 : 0);
  if (value.size() < length) return 0;
  uint32_t point = byte(0) & (0x7fU >> length);
  for (size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xc0U) != 0x80) return 0;
    point = point << 6U | (byte(i) & 0x3fU);
  }
  const uint32_t lowest[] = {0, 0, 0xa0, 0x800, 0x10000};  // past the C1 controls; not overlong
  const bool surrogate = point >= 0xd800 && point <= 0xdfff;
  return point >= lowest[length] && point <= 0x10ffff && !surrogate ? length : 0;
}

}  // namespace

std::string_view trim(std::string_view value) {
  constexpr std::string_view blanks = " \t\r\n";
  const size_t first = value.find_first_not_of(blanks);
  if (first == std::string_view::npos) return {};
  return value.substr(first, value.find_last_not_of(blanks) - first + 1);
}

std::string_view without_byte_order_mark(std::string_view contents) {
  constexpr std::string_view mark = "\xef\xbb\xbf";
  return contents.substr(contents.starts_with(mark) ? mark.size() : 0);
}

std::string lower(std::string_view value) {
  std::string result(value);
  for (char& letter : result) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return result;
}

Strings split(std::string_view value, std::string_view separators) {
  Strings pieces;
  for (size_t start = 0; start < value.size();) {
    const size_t end = std::min(value.find_first_of(separators, start), value.size());
    if (end > start) pieces.emplace_back(value.substr(start, end - start));
    start = end + 1;
  }
  return pieces;
}

std::string join(const Strings& pieces, std::string_view separator) {
  std::string result;
  for (const auto& piece : pieces) {
    if (&piece != pieces.data()) result += separator;
    result += piece;
  }
  return result;
}

bool holds(std::string_view value, std::string_view part) {
  return value.find(part) != std::string_view::npos;
}

bool holds_any(std::string_view value, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return holds(value, part); });
}

bool has(const Strings& list, std::string_view value) {
  return std::find(list.begin(), list.end(), value) != list.end();
}

void add_once(Strings& list, std::string value) {
  if (!has(list, value)) list.push_back(std::move(value));
}

std::optional<int64_t> to_integer(std::string_view value) {
  int64_t number = 0;
  const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), number);
  if (error != std::errc{} || end != value.data() + value.size()) return std::nullopt;
  return number;
}

std::string count_of(uint64_t count, std::string_view noun) {
  return text("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string nearest(std::string_view word, const Strings& candidates) {
  const std::string wanted = lower(word.substr(0, 64));
  const auto best =
      std::min_element(candidates.begin(), candidates.end(), [&](const auto& a, const auto& b) {
        return edit_distance(wanted, a) < edit_distance(wanted, b);
      });
  return best == candidates.end() ? "" : *best;
}

std::string printable(std::string_view value) {
  std::string result;
  while (!value.empty()) {
    const size_t length = printable_length(value);
    if (length > 0) {
      result += value.substr(0, length);
    } else {
      result += text("\\x{:02x}", static_cast<unsigned char>(value[0]));
    }
    value.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

std::string excerpt(std::string_view value) {
  constexpr size_t longest = 200;
  return text("'{}{}'", value.substr(0, longest), value.size() > longest ? "..." : "");
}

std::string digest(std::string_view value) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char letter : value)
    hash = (hash ^ static_cast<unsigned char>(letter)) * 0x100000001b3;
  return text("{:016x}", hash);
}

}  // namespace stagehand
