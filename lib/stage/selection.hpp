// Which files a spec names, and where each goes.
#pragma once

#include "copy/listing.hpp"
#include "plan/glob.hpp"
#include "plan/spec.hpp"
#include "stage/workspace.hpp"
#include "sys/environment.hpp"
#include "sys/path.hpp"

namespace stagehand {

struct Places {
  std::string origin;
  std::string scratch;    // where it is now
  std::string stage_dir;  // what the job knows it as
  const Environment& environment;

  // Relative to scratch. Empty for scratch itself, and for a path outside it.
  [[nodiscard]] std::string_view name_of(std::string_view path) const {
    return path_below(scratch, path).value_or("");
  }
};

Places places_of(const Workspace& workspace, const Environment& environment);

// A spec with its placeholders filled in. Its end in scratch is relative to it.
struct Wanted {
  Glob source;
  std::string pattern;  // as the user would write the source
  std::optional<std::string> destination;
  bool into_directory = false;
};

Result<Wanted> fill_spec(const Spec& spec, Direction direction, const Places& places);

// A result's spec with no placeholder left in it.
Result<Spec> settled_spec(const Spec& spec, const Places& places);

// Where a match goes, relative to the other side, or absolute.
std::string destination_for(const Wanted& wanted, const std::string& match,
                            const std::string& base);

// A route for each match, with the tag. None is no error here.
Result<std::vector<Route>> routes_for(const Spec& spec, Direction direction, const Places& places,
                                      int tag);

class Excludes {
 public:
  static Result<Excludes> compile(const Strings& patterns, const Environment& environment);

  // The path itself, which is relative to scratch or the origin, or else absolute.
  [[nodiscard]] bool match(std::string_view path) const;
  // A relative path, or a directory above it.
  [[nodiscard]] bool cover(std::string_view path) const;

 private:
  std::vector<Glob> anywhere_;
  std::vector<Glob> anchored_;
};

}  // namespace stagehand
