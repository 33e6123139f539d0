#define FMT_HEADER_ONLY
#include "sys/format.hpp"

#include <fmt/format.h>

namespace stagehand {

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

}  // namespace stagehand
