#include <algorithm>
#include <optional>

#include "plan/glob.hpp"

namespace stagehand {
namespace {

constexpr int kDeepest = 16;
constexpr size_t kMostBytes = 16U << 20U;

Failure too_many() { return fail("its braces expand to more than {} names", kMostAlternatives); }

// {1..12} and {01..12}. Empty if it is not a range.
Result<Strings> expand_range(std::string_view inside) {
  const size_t dots = inside.find("..");
  if (dots == std::string_view::npos) return Strings{};
  const auto first = to_integer(inside.substr(0, dots));
  const auto last = to_integer(inside.substr(dots + 2));
  if (!first || !last || *first < 0 || *last < 0) return Strings{};
  const auto [low, high] = std::minmax(*first, *last);
  if (static_cast<uint64_t>(high - low) >= kMostAlternatives) return too_many();
  const size_t width = inside[0] == '0' ? std::min<size_t>(dots, 20) : 1;
  Strings numbers;
  for (int64_t i = 0; i <= high - low; ++i) numbers.push_back(text("{:0{}}", low + i, width));
  return numbers;
}

Result<Strings> combine(Strings heads, const Strings& tails) {
  if (heads.size() * tails.size() > kMostAlternatives) return too_many();
  size_t bytes = 0;
  for (const auto& head : heads) bytes += head.size() * tails.size();
  for (const auto& tail : tails) bytes += tail.size() * heads.size();
  if (bytes > kMostBytes) return fail("its braces expand to more than {} bytes", kMostBytes);
  if (tails.size() == 1) {
    for (auto& head : heads) head += tails[0];
    return heads;
  }
  Strings all;
  for (const auto& head : heads) {
    for (const auto& tail : tails) all.push_back(head + tail);
  }
  return all;
}

Result<Strings> sequence(std::string_view& rest, int depth);

// From after a "{" to after its "}".
Result<Strings> choice(std::string_view& rest, int depth) {
  if (depth > kDeepest) return fail("its braces are nested more than {} deep", kDeepest);
  const std::string_view start = rest;
  Strings all;
  for (int pieces = 1;; ++pieces) {
    for (auto& piece : TRY(sequence(rest, depth))) all.push_back(std::move(piece));
    if (all.size() > kMostAlternatives) return too_many();
    if (rest.empty()) return fail("a {{ has no }}; write \\{{ for a plain one");
    const char ending = rest[0];
    rest.remove_prefix(1);
    if (ending == ',') continue;
    if (pieces > 1) return all;
    break;
  }
  Strings range = TRY(expand_range(start.substr(0, start.size() - rest.size() - 1)));
  if (!range.empty()) return range;
  for (auto& plain : all) plain = text("\\{{{}\\}}", plain);  // as in a shell, {a} is no choice
  return all;
}

Result<Strings> sequence(std::string_view& rest, int depth) {
  Strings all{""};
  for (;;) {
    size_t plain = 0;
    const std::string_view stops = depth > 0 ? "{,}" : "{}";
    while (plain < rest.size() && stops.find(rest[plain]) == std::string_view::npos) {
      plain = std::min(rest.size(), plain + (rest[plain] == '\\' ? 2 : 1));
    }
    all = TRY(combine(std::move(all), {std::string(rest.substr(0, plain))}));
    rest.remove_prefix(plain);
    if (!rest.starts_with('{')) return all;
    rest.remove_prefix(1);
    const Strings choices = TRY(choice(rest, depth + 1));
    all = TRY(combine(std::move(all), choices));
  }
}

}  // namespace

Result<Strings> expand_braces(std::string_view pattern) {
  Strings all = TRY(sequence(pattern, 0));
  if (!pattern.empty()) return fail("a }} has no {{; write \\}} for a plain one");
  return all;
}

}  // namespace stagehand
