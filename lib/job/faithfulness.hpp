// Whether a job would get from a copy what it gets from the real directory. A failure says why not.
#pragma once

#include "gpu/software/habits.hpp"
#include "stage/context.hpp"

namespace stagehand {

struct Circumstances {
  const Environment& environment;
  const Habits& habits;
  int64_t nodes = 1;
  Strings own_directories{};  // where the copies would lie
};

Result<> check_directory(const std::string& path, const Circumstances& job);
Result<> check_environment(const std::string& prefix, const Context& context,
                           const Circumstances& job);

}  // namespace stagehand
