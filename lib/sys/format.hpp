// Text formatting. Only format.cpp compiles {fmt} itself, so nothing links against libfmt.
#pragma once

#include <fmt/core.h>

#include <string>

namespace stagehand {

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments);

template <class... Args>
std::string text(fmt::format_string<Args...> pattern, Args&&... arguments) {
  return format_arguments(fmt::string_view(pattern), fmt::make_format_args(arguments...));
}

}  // namespace stagehand
