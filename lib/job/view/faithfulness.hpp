// Which directories a job wants copied, and whether it would get from a copy what it gets from
// them.
#pragma once

#include "script/hints.hpp"
#include "stage/in/extent.hpp"

namespace stagehand {

struct Situation {
  const Environment& environment;
  const Hints& hints;
  int64_t nodes = 1;
  Strings own_directories{};  // where the copies would lie
};

// By the plan, and else by the script. Both give real paths.
Result<Strings> environments_of(const Context& context, const Environment& environment,
                                const Hints& hints);
Result<std::string> directory_to_copy(const Context& context, const Environment& environment);

// A failure says why the job must do without.
Result<> check_directory(const Context& context, const Situation& job);
Result<> check_passthroughs(const Context& context, const CopyExtent& extent, const Hints& hints);
Result<> check_environment(const std::string& prefix, const Context& context, const Situation& job);

std::string unstaged_environment(const std::string& prefix, const Error& why);

}  // namespace stagehand
