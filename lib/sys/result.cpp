#include "sys/result.hpp"

#include <system_error>

namespace stagehand {

Failure cannot(std::string_view verb, std::string_view path, int code) {
  return Failure(
      Error{text("cannot {} {}: {}", verb, path, std::generic_category().message(code)), code});
}

Failure within(std::string_view context, const Error& error) {
  return Failure(Error{text("{}: {}", context, error.message), error.code});
}

}  // namespace stagehand
