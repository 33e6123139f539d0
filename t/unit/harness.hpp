// A thin layer over Check: each test registers itself, and its name is a sentence.
#pragma once

#include <check.h>
#undef fail  // Check's old name for ck_abort_msg

#include <random>
#include <sstream>
#include <string>

#include "sys/result.hpp"
#include "sys/strings.hpp"

namespace stagehand::test {

bool register_test(const TTest* test) noexcept;

template <class T>
std::string show(const T& value) {
  std::ostringstream shown;
  if constexpr (requires { shown << value; }) {
    shown << value;
  } else if constexpr (requires { value.begin(); }) {
    for (const auto& item : value) shown << '[' << show(item) << ']';
  } else if constexpr (requires { value.has_value(); }) {
    shown << (value.has_value() ? show(*value) : "(nothing)");
  } else {
    shown << "(a value)";
  }
  return printable(shown.str()).substr(0, 1000);
}

template <class A, class B>
void expect_equal(const A& actual, const B& wanted, const char* file, int line) {
  bool equal = false;
  if constexpr (std::is_arithmetic_v<A> && std::is_arithmetic_v<B>) {
    equal = static_cast<long double>(actual) == static_cast<long double>(wanted);
  } else {
    equal = actual == wanted;
  }
  ck_assert_msg(equal, "%s:%d: got %s, wanted %s", file, line, show(actual).c_str(),
                show(wanted).c_str());
}

template <class T>
void expect_error(const Result<T>& result, std::string_view part, const char* file, int line) {
  const std::string message = result ? "no error" : result.error().message;
  ck_assert_msg(!result && message.find(part) != std::string::npos, "%s:%d: got '%s', wanted '%s'",
                file, line, show(message).c_str(), show(part).c_str());
}

// The value. An error fails the test.
template <class T>
T must(Result<T> result) {
  ck_assert_msg(result.has_value(), "%s", result ? "" : show(result.error().message).c_str());
  return unwrap(std::move(result));
}

class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string path(std::string_view name) const;
  // Makes the directories above it too. Gives its path.
  std::string write(std::string_view name, std::string_view contents) const;
  [[nodiscard]] std::string read(std::string_view name) const;
  // Every file and link below a directory in it, sorted.
  [[nodiscard]] Strings files(std::string_view directory = "") const;

 private:
  std::string path_;
};

// For property tests. The seed is fixed, unless $STAGEHAND_SEED gives another.
class Random {
 public:
  Random();
  size_t below(size_t limit) { return engine_() % limit; }
  std::string word(std::string_view letters, size_t shortest, size_t longest);
  // Any bytes but NUL and "/".
  std::string name();
  const std::string& pick(const Strings& choices) { return choices[below(choices.size())]; }

 private:
  std::mt19937_64 engine_;
};

}  // namespace stagehand::test

namespace stagehand {
using test::must;
using test::Random;
using test::TempDir;
}  // namespace stagehand

#define TEST(name)                                                                 \
  static void name##_body(int);                                                    \
  static const TTest name##_test = {#name, name##_body, __FILE__, __LINE__};       \
  static const bool name##_known = ::stagehand::test::register_test(&name##_test); \
  static void name##_body(int)

#define EXPECT(...) ck_assert_msg(static_cast<bool>(__VA_ARGS__), "failed: %s", #__VA_ARGS__)
#define EXPECT_EQ(actual, ...) \
  ::stagehand::test::expect_equal((actual), (__VA_ARGS__), __FILE__, __LINE__)
#define EXPECT_ERROR(result, part) \
  ::stagehand::test::expect_error((result), (part), __FILE__, __LINE__)
