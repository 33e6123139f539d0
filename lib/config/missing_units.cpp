#include "config/missing_units.hpp"

#include <algorithm>

#include "sys/units.hpp"

namespace stagehand {
namespace {

// By the end of a setting's dotted name.
using Bound = std::pair<std::string_view, uint64_t>;

// Fewer megabytes than this were meant as gigabytes.
constexpr Bound kLeastSizes[] = {
    {".memory.max_per_node", 4000},   {".memory.max_per_gpu", 4000},
    {".memory.max_per_cpu", 256},     {".memory.default", 256},
    {".memory.default_per_cpu", 100}, {".memory.default_per_gpu", 1000},
    {".stage.max_size", 100},         {".cache.max_size", 4000},
    {".transfer.large", 10},          {".transfer.bandwidth", 10},
};

// This many minutes were meant as seconds.
constexpr Bound kLongestWaits[] = {{".transfer.slot_wait", 300},
                                   {".transfer.chain_wait", 300},
                                   {".transfer.epilog_limit", 120},
                                   {".receipt.advise_after", 300},
                                   {".receipt.idle_gpus", 300}};

constexpr std::string_view kJobTimes[] = {".time.default", ".time.max", ".interactive.max_time",
                                          ".preemptible.longer_than"};

bool is_bare(std::string_view typed) {
  return !typed.empty() && typed.find_first_not_of("0123456789.") == std::string_view::npos;
}

// People choose a round number of minutes. Any other small number counts hours or days.
bool is_likely_as_minutes(int64_t minutes) {
  return minutes >= 1000 || (minutes >= 10 && minutes % 5 == 0);
}

Result<> check_time(const YamlNode& node, const std::string& name, std::string_view typed) {
  const bool is_clock = has_two_clock_parts(typed);
  const bool is_job_time =
      std::ranges::any_of(kJobTimes, [&](std::string_view key) { return name.ends_with(key); });
  if (is_clock && (is_job_time || name == ".scratch.keep_held")) {
    return node.error(
        text("{0} would mean minutes and seconds; write {1}:00 for hours and minutes, or 0:{1}",
             excerpt(typed), typed));
  }
  const int64_t minutes = to_integer(typed).value_or(0);
  const auto meant = [&](const std::string& likely) {
    return node.error(
        text("{} would mean minutes; write {}, or {}min", excerpt(typed), likely, typed));
  };
  if (!is_bare(typed) || typed == "0") return {};
  for (const auto& [key, longest] : kLongestWaits) {
    if (name.ends_with(key) && static_cast<uint64_t>(minutes) >= longest)
      return meant(text("{}s for seconds", typed));
  }
  if (!is_job_time || is_likely_as_minutes(minutes)) return {};
  return meant(text("{0}h for hours, {0}d for days", typed));
}

Result<> check_value(const YamlNode& node, const std::string& name) {
  const std::string_view typed = trim(node.value);
  const uint64_t bytes = is_bare(typed) ? parse_size(typed).value_or(0) : 0;
  for (const auto& [key, least] : kLeastSizes) {
    if (name.ends_with(key) && bytes > 0 && bytes < least * kMebibyte)
      return node.error(text("{0} would mean megabytes; write {1}G for gigabytes, or {1}M",
                             excerpt(typed), typed));
  }
  return check_time(node, name, typed);
}

Result<> check_below(const YamlNode& map, const std::string& name) {
  for (const auto& child : map.children) {
    const std::string dotted = name + "." + lower(child.key);
    TRY(child.kind == YamlNode::Kind::scalar ? check_value(child, dotted)
                                             : check_below(child, dotted));
  }
  return {};
}

}  // namespace

Result<> check_units(const YamlNode& top) { return check_below(top, ""); }

bool has_two_clock_parts(std::string_view typed) {
  return std::ranges::count(typed, ':') == 1 && !holds(typed, "-");
}

}  // namespace stagehand
