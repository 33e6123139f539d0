// The grammar SRC[:DEST[:FLAGS]],... of --stage-in and --stage-out.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "sys/result.hpp"
#include "sys/strings.hpp"

namespace stagehand {

enum class Direction : uint8_t { in, out };

// Source and destination are patterns, as typed: their escapes and placeholders are still there.
struct Spec {
  std::string source;
  std::string destination{};
  Strings flags{};  // sorted

  [[nodiscard]] bool has_flag(std::string_view flag) const { return has(flags, flag); }
  // In a form that parse_specs reads back.
  [[nodiscard]] std::string typed() const;
  bool operator==(const Spec&) const = default;
};

Result<std::vector<Spec>> parse_specs(std::string_view list, Direction direction);
struct ArchiveKind {
  bool zip = false;
  std::string filter{};  // libarchive's name for the compression of a tar
};
// By the end of its name.
Result<ArchiveKind> archive_kind(std::string_view name);
// GLOB,GLOB,...
Result<Strings> parse_patterns(std::string_view list);
// Bounds the work that the braces of many lists make together.
class BraceBudget {
 public:
  Result<> spend(std::string_view list);

 private:
  size_t spent_ = 0;
};
// Refuses a pattern that, as typed, points outside the scratch directory.
Result<> check_inside_scratch(const std::string& pattern);

}  // namespace stagehand
