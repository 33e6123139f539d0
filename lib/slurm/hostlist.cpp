#include "slurm/hostlist.hpp"

#include <algorithm>

#include "sys/format.hpp"

namespace stagehand {
namespace {

constexpr size_t kMostNames = 1U << 17U;

// "01-03,9" gives 01, 02, 03 and 9.
Strings expand_ranges(std::string_view ranges) {
  Strings numbers;
  for (const auto& range : split(ranges, ",")) {
    const size_t dash = std::min(range.find('-'), range.size());
    const auto first = to_integer(range.substr(0, dash));
    const auto last = dash == range.size() ? first : to_integer(range.substr(dash + 1));
    if (!first || !last || *last < *first) return {};
    if (static_cast<size_t>(*last - *first) + numbers.size() >= kMostNames) return {};
    for (int64_t step = 0; step <= *last - *first; ++step) {
      numbers.push_back(text("{:0{}}", *first + step, dash));
    }
  }
  return numbers;
}

Strings each_with_each(const Strings& starts, const Strings& endings) {
  Strings names;
  if (starts.size() * endings.size() > kMostNames) return names;
  for (const auto& start : starts) {
    for (const auto& ending : endings) names.push_back(start + ending);
  }
  return names;
}

// Takes what comes before the next comma outside brackets.
Strings take_names(std::string_view& rest) {
  Strings names{""};
  while (!rest.empty() && rest[0] != ',') {
    const bool ranges = rest[0] == '[';
    const size_t end = ranges ? rest.find(']') : std::min(rest.find_first_of("[,"), rest.size());
    if (end == std::string_view::npos) return {};
    names = each_with_each(names, ranges ? expand_ranges(rest.substr(1, end - 1))
                                         : Strings{std::string(rest.substr(0, end))});
    rest.remove_prefix(ranges ? end + 1 : end);
  }
  return names;
}

}  // namespace

Strings expand_hostlist(std::string_view list) {
  Strings all;
  while (!list.empty()) {
    const Strings names = take_names(list);
    if (names.empty() || all.size() + names.size() > kMostNames) return {};
    all.insert(all.end(), names.begin(), names.end());
    if (!list.empty()) list.remove_prefix(1);
  }
  return all;
}

}  // namespace stagehand
