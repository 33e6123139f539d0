#include "plan/data_paths.hpp"

#include <set>

#include "plan/glob.hpp"
#include "plan/placeholders.hpp"
#include "sys/path.hpp"

namespace stagehand {

Result<Strings> data_paths(const Plan& plan, const Environment& environment,
                           const std::string& origin) {
  std::set<std::string> paths;
  for (const auto& typed : plan.data) {
    const auto pattern = fill_placeholders(typed, environment);
    if (!pattern) return within("--stage-data", pattern.error());
    Strings matches = TRY(Glob::compile(*pattern)).find(origin).value_or(Strings{});
    if (matches.empty()) matches.push_back(unescape_pattern(*pattern));
    for (const auto& match : matches) paths.insert(tidy_path(join_path(origin, match)));
  }
  return Strings(paths.begin(), paths.end());
}

Strings data_names(const Plan& plan, const Environment& environment, const std::string& origin) {
  Strings names;
  for (const auto& path : data_paths(plan, environment, origin).value_or(Strings{})) {
    const std::string name(path_below(origin, path).value_or(""));
    if (!name.empty() && normal_path(name) == name && !leaves_directory(name))
      names.push_back(name);
  }
  return names;
}

}  // namespace stagehand
