// Which directories a job wants copied, and whether it would get from a copy what it gets from
// them.
#pragma once

#include "script/hints.hpp"
#include "stage/in/extent.hpp"

namespace stagehand {

struct Situation {
  const Environment& environment;
  const Hints& hints;
  const StageSettings& settings;
  int64_t nodes = 1;
  Strings own_directories{};  // where the copies would lie
  Result<> mounting{};        // whether the job's tasks can mount
};

// Fails if a step of the job could end up in a container that does not show its copies.
Result<> check_plugin_order(const Environment& environment);

// A failure says why the path is not cached for a job that works in those directories, and uses
// those Python environments.
Result<> check_cached(const CachedPath& wanted, const Strings& working, const Strings& environments,
                      const Situation& job);

// What becomes of --stage-data and --stage-env. All paths are real ones.
struct CacheChoice {
  std::vector<CachedPath> cached;  // an outer path comes before those in it
  Strings environments;            // all that the job uses
  Strings apart;                   // what no copy of the origin should have, cached or not
  Strings refusals;                // a line for each path that is not cached
};

// Paths are relative to the context's origin. `directory` is the one that --stage
// names, or else that origin.
Result<CacheChoice> choose_cached(const Context& context, const std::string& directory,
                                  const Situation& job);
std::string unstaged_line(const CachedPath& wanted, const Error& why);

// The real path of the directory that --stage names.
Result<std::string> directory_to_copy(const Context& context, const Environment& environment);

// A failure says why the job must do without a copy of that.
Result<> check_directory(const Context& context, const Situation& job);
Result<> check_passthroughs(const Context& context, const CopyExtent& extent, const Hints& hints);

}  // namespace stagehand
