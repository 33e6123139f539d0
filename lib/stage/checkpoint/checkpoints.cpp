#include "stage/checkpoint/checkpoints.hpp"

#include <algorithm>

#include "sys/path.hpp"

namespace stagehand {

std::vector<Spec> checkpoint_specs(const Plan& plan, const Strings& flags) {
  std::vector<Spec> specs;
  for (const auto& pattern : plan.checkpoints) specs.push_back({pattern, "", flags});
  return specs;
}

Result<Checkpoints> Checkpoints::of(const Workspace& workspace) {
  Checkpoints checkpoints;
  const Places places = places_of(workspace, workspace.context.environment);
  checkpoints.scratch_ = places.scratch;
  for (const auto& spec : checkpoint_specs(workspace.context.plan)) {
    checkpoints.globs_.push_back(TRY(fill_spec(spec, Direction::out, places)).source);
  }
  return checkpoints;
}

bool Checkpoints::cover(std::string_view name) const {
  for (; !globs_.empty(); name = parent_path(name)) {
    if (std::ranges::any_of(globs_, [&](const Glob& glob) { return glob.matches(name); }))
      return true;
    if (name.empty()) break;
  }
  return false;
}

bool Checkpoints::spell_out(std::string_view name) const {
  return std::ranges::any_of(
      globs_, [&](const Glob& glob) { return glob.is_literal() && glob.matches(name); });
}

bool Checkpoints::may_lie_below(std::string_view name) const {
  return cover(name) ||
         std::ranges::any_of(globs_, [&](const Glob& glob) { return glob.reaches_below(name); });
}

void Checkpoints::for_each(const std::string& below,
                           const std::function<void(const std::string&, const FileInfo&)>& visit,
                           const std::function<void(const std::string&)>& entering) const {
  const auto choose = [&](const Found& found) {
    const std::string name(path_below(scratch_, found.source).value_or(""));
    if (found.info.is_link() && cover(name)) {
      // What it leads to may be saved in its place.
      const auto real = real_path(found.actual);
      if (!real || !path_below(scratch_, *real) || path_below(*real, found.actual) ||
          found.source != found.actual)
        return Choice::leave;
      found.actual = *real;
      return Choice::follow;
    }
    if (found.info.is_regular() && cover(name)) visit(name, found.info);
    if (!found.info.is_directory() || !may_lie_below(name)) return Choice::leave;
    if (entering) entering(name);
    return Choice::look_inside;
  };
  list_routes({{join_path(scratch_, below), "/"}}, choose, 1);
}

}  // namespace stagehand
