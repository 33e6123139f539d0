#include "sys/units.hpp"

#include <array>
#include <charconv>
#include <cmath>
#include <optional>

#include "sys/strings.hpp"

namespace stagehand {
namespace {

constexpr double kLargestSize = 1ULL << 60U;
constexpr double kLongestTime = 100.0 * 365 * 86400;

// Takes the number at the start, and the blanks after it.
std::optional<double> take_number(std::string_view& rest) {
  const size_t length = std::min(rest.find_first_not_of("0123456789."), rest.size());
  double number = 0;
  const auto [end, error] = std::from_chars(rest.data(), rest.data() + length, number);
  if (error != std::errc{} || end != rest.data() + length) return std::nullopt;
  rest = trim(rest.substr(length));
  return number;
}

std::optional<double> size_unit(std::string_view unit) {
  if (unit.empty()) return kMebibyte;
  const size_t power = std::string_view("bkmgtp").find(unit[0]);
  const std::string_view tail = unit.substr(1);
  if (power == std::string_view::npos) return std::nullopt;
  if (!tail.empty() && (power == 0 || (tail != "b" && tail != "ib"))) return std::nullopt;
  return std::pow(1024.0, power);
}

std::optional<double> time_unit(std::string_view unit) {
  const std::array<std::pair<Strings, double>, 5> units{{
      {{"s", "sec", "secs", "second", "seconds"}, 1},
      {{"m", "min", "mins", "minute", "minutes"}, 60},
      {{"h", "hr", "hrs", "hour", "hours"}, 3600},
      {{"d", "day", "days"}, 86400},
      {{"w", "week", "weeks"}, 7 * 86400},
  }};
  for (const auto& [names, seconds] : units) {
    if (has(names, unit)) return seconds;
  }
  return std::nullopt;
}

std::optional<double> time_with_units(std::string_view rest) {
  double total = 0;
  while (!rest.empty()) {
    const auto number = take_number(rest);
    const size_t length = std::min(rest.find_first_of("0123456789. "), rest.size());
    const auto unit = time_unit(rest.substr(0, length));
    if (!number || !unit) return std::nullopt;
    total += *number * *unit;
    rest = trim(rest.substr(length));
  }
  return total;
}

std::optional<double> slurm_time(std::string_view typed) {
  std::string separators;
  std::vector<double> numbers;
  for (;;) {
    const auto number = take_number(typed);
    if (!number) return std::nullopt;
    numbers.push_back(*number);
    if (typed.empty()) break;
    separators += typed[0];
    typed.remove_prefix(1);
  }
  if (!has({"", ":", "::", "-", "-:", "-::"}, separators)) return std::nullopt;
  constexpr std::array<double, 4> seconds{86400, 3600, 60, 1};
  size_t unit = separators == "::" ? 1 : 2;
  if (separators.starts_with('-')) unit = 0;
  double total = 0;
  for (const double number : numbers) total += number * seconds[unit++];
  return total;
}

}  // namespace

Result<uint64_t> parse_size(std::string_view typed) {
  const std::string lowered = lower(trim(typed));
  std::string_view rest = lowered;
  const auto number = take_number(rest);
  const auto unit = size_unit(rest);
  if (!number || !unit) return fail("{} is not a size, such as 500M or 1.5G", excerpt(typed));
  if (*number * *unit > kLargestSize) return fail("{} is too large a size", excerpt(typed));
  return static_cast<uint64_t>(std::ceil(*number * *unit));
}

Result<Seconds> parse_time(std::string_view typed) {
  const std::string lowered = lower(trim(typed));
  const bool has_unit = lowered.find_first_not_of("0123456789.:-") != std::string::npos;
  const auto seconds = has_unit ? time_with_units(lowered) : slurm_time(lowered);
  if (!seconds) return fail("{} is not a time, such as 90s, 15m, 7d or 4:00:00", excerpt(typed));
  if (*seconds > kLongestTime) return fail("{} is too long a time", excerpt(typed));
  return Seconds(static_cast<int64_t>(std::ceil(*seconds)));
}

Result<bool> parse_switch(std::string_view typed) {
  const std::string word = lower(trim(typed));
  if (has({"yes", "y", "true", "on", "1"}, word)) return true;
  if (has({"no", "n", "false", "off", "0"}, word)) return false;
  return fail("{} is neither yes nor no", excerpt(typed));
}

std::string format_size(uint64_t bytes) {
  if (bytes < kKibibyte) return text("{} B", bytes);
  auto amount = static_cast<double>(bytes) / 1024;
  std::string_view units = "KMGTPE";
  for (; amount >= 1023.95; units.remove_prefix(1)) amount /= 1024;
  return text("{:.1f} {}iB", amount, units[0]);
}

std::string format_time(Seconds time) {
  constexpr std::array<std::pair<int64_t, char>, 4> units{
      {{86400, 'd'}, {3600, 'h'}, {60, 'm'}, {1, 's'}}};
  std::string formatted;
  int64_t left = time.count();
  for (const auto& [seconds, letter] : units) {
    if (left >= seconds) formatted += text("{}{}", left / seconds, letter);
    left %= seconds;
  }
  return formatted.empty() ? "0s" : formatted;
}

}  // namespace stagehand
