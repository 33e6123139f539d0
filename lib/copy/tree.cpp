#include "copy/tree.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

#include "sys/path.hpp"

namespace stagehand {

Result<Tree> list_tree(const std::string& top,
                       const std::function<bool(const std::string& name)>& is_left_out) {
  Tree tree;
  std::mutex mutex;
  const auto look = [&](const Found& found) {
    std::string name(path_below(top, found.source).value_or(""));
    const bool is_plain =
        found.info.is_directory() || found.info.is_regular() || found.info.is_link();
    if (!is_plain || (is_left_out && is_left_out(name))) return Choice::leave;
    const std::lock_guard lock(mutex);
    tree.emplace(std::move(name), found.info);
    return found.info.is_directory() ? Choice::look_inside : Choice::leave;
  };
  const Problems problems = list_routes({{top, "/"}}, look, 4, Access::force).problems;
  // A step may be removing a directory meanwhile.
  if (std::cmp_not_equal(problems.count, std::ranges::count(problems.first, ENOENT, &Error::code)))
    TRY(problems.result());
  return tree;
}

}  // namespace stagehand
