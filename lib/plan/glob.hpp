// Patterns: *, ?, [...], {a,b}, {1..3} and **. A backslash makes the next character plain.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "sys/result.hpp"
#include "sys/strings.hpp"

namespace stagehand {

inline constexpr size_t kMostAlternatives = 10'000;

// A pattern that matches exactly this text.
std::string escape_pattern(std::string_view plain);
std::string unescape_pattern(std::string_view pattern);
// One pattern for each choice in its braces.
Result<Strings> expand_braces(std::string_view pattern);

// Whether a wildcard matches the dot that starts a name. In a shell it does not.
enum class Dots : unsigned char { hidden, plain };

class Glob {
 public:
  static Result<Glob> compile(std::string_view pattern, Dots dots = Dots::hidden);

  // It has no wildcard and no choice, so it names one path.
  [[nodiscard]] bool is_literal() const { return literal_; }
  // The path is tidy. It is compared whole.
  [[nodiscard]] bool matches(std::string_view path) const;
  // Like matches, but a pattern with no "/" is held against the last name alone.
  [[nodiscard]] bool matches_anywhere(std::string_view path) const;
  // Whether something below this relative directory could match.
  [[nodiscard]] bool reaches_below(std::string_view directory) const;
  // The paths that exist, sorted, and relative to `base` unless the pattern is absolute.
  // A directory that the pattern names but that cannot be read is an error.
  [[nodiscard]] Result<Strings> find(const std::string& base) const;

 private:
  struct Alternative {
    bool absolute = false;
    Strings names;
  };
  std::vector<Alternative> alternatives_;
  std::string as_typed_;
  Dots dots_ = Dots::hidden;
  bool literal_ = true;
};

}  // namespace stagehand
