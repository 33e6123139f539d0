// Failures that callers handle: a value, or a message for the user.
#pragma once

#include <cerrno>
#include <optional>
#include <string>
#include <string_view>
#include <tl/expected.hpp>
#include <utility>

#include "sys/format.hpp"

namespace stagehand {

struct Error {
  std::string message;
  int code = 0;  // errno, where a system call failed
};

template <class T = void>
using Result = tl::expected<T, Error>;
using Failure = tl::unexpected<Error>;

template <class... Args>
Failure fail(fmt::format_string<Args...> pattern, Args&&... arguments) {
  return Failure(Error{text(pattern, std::forward<Args>(arguments)...)});
}

// "cannot VERB PATH: CAUSE".
Failure cannot(std::string_view verb, std::string_view path, int code = errno);

// The same failure, with "CONTEXT: " before its message.
Failure within(std::string_view context, const Error& error);

// Gives syslog a line at the level "debug", unless the failure is only that a file is missing.
void note_ignored(const Error& error);

// For work whose failure changes nothing that the caller would do.
template <class T>
void best_effort(const Result<T>& result) {
  if (!result) note_ignored(result.error());
}

// Tells "it is absent" from "it could not be looked for".
template <class T>
Result<std::optional<T>> if_present(Result<T> found) {
  if (found) return std::move(*found);
  if (found.error().code == ENOENT) return std::nullopt;
  return Failure(found.error());
}

template <class T>
T unwrap(Result<T>&& result) {
  return *std::move(result);
}
inline void unwrap(Result<void>&& /*result*/) {}

}  // namespace stagehand

// The value of a Result, or else return its error from the enclosing function.
#define TRY(...)                                            \
  __extension__({                                           \
    auto tried = (__VA_ARGS__);                             \
    if (!tried) return ::stagehand::Failure(tried.error()); \
    ::stagehand::unwrap(std::move(tried));                  \
  })
