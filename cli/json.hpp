// Reports as JSON.
#pragma once

#include <unistd.h>

#include <nlohmann/json.hpp>

#include "sys/fd.hpp"

namespace stagehand::cli {

using Json = nlohmann::ordered_json;

// All ASCII, so that no name drives a terminal. A byte that is not UTF-8 becomes U+FFFD.
inline void print_json(const Json& report) {
  const std::string dumped = report.dump(2, ' ', true, Json::error_handler_t::replace);
  best_effort(write_all(STDOUT_FILENO, dumped + "\n", "standard output"));
}

}  // namespace stagehand::cli
