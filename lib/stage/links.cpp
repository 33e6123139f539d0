#include "stage/links.hpp"

#include <filesystem>

#include "sys/path.hpp"

namespace stagehand {
namespace {

// The same text wherever it still holds.
std::string relative_target(const Folder& folder, const std::string& target,
                            const std::string& wanted) {
  const std::string here = normal_path(folder.destination);
  if (normal_path(join_path(here, target)) == wanted) return target;
  return std::filesystem::path(wanted).lexically_relative(here);
}

}  // namespace

Relinker::Relinker(const std::vector<Route>& routes) {
  for (const auto& route : routes) {
    destinations_.emplace(normal_path(route.source), normal_path(route.destination));
  }
}

std::optional<std::string> Relinker::copy_of(const std::string& path) const {
  for (std::string_view above = path; above.size() > 1; above = parent_path(above)) {
    if (const auto found = destinations_.find(above); found != destinations_.end()) {
      return join_path(found->second, path_below(above, path).value_or(""));
    }
  }
  return std::nullopt;
}

std::string Relinker::inward(const Folder& folder, const std::string& target) const {
  if (target.starts_with('/')) return target;
  const std::string named = join_path(folder.source, target);
  const auto copy = copy_of(normal_path(named));
  // ".." after a linked directory does not go where its spelling says.
  const auto real = real_path(named);
  if (copy && (!real || *real == real_path(normal_path(named)).value_or(""))) {
    return relative_target(folder, target, *copy);
  }
  return real.value_or(named);
}

std::string Relinker::outward(const Folder& folder, const std::string& target,
                              const std::string& stage_dir, const Route& scratch) const {
  const bool absolute = target.starts_with('/');
  const std::string named = normal_path(join_path(folder.source, target));
  const auto inside = path_below(absolute ? stage_dir : scratch.source, named);
  if (!inside) return target;
  const std::string wanted =
      copy_of(join_path(scratch.source, *inside)).value_or(join_path(scratch.destination, *inside));
  return absolute ? wanted : relative_target(folder, target, wanted);
}

}  // namespace stagehand
