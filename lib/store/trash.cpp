#include "store/trash.hpp"

#include <sys/resource.h>

#include "store/stores.hpp"
#include "sys/messages.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"
#include "sys/remove_tree.hpp"
#include "sys/replace_file.hpp"

namespace stagehand {
namespace {

constexpr const char* kTrashName = "trash";

}  // namespace

Result<> throw_away(const std::string& store, const Dir& parent, const std::string& name) {
  // A full disk may have no room for the trash directory.
  const auto trash = open_private(TRY(Dir::open(store)), kTrashName, 0700);
  const std::string thrown = random_token();
  if (!trash || !parent.rename(name, *trash, thrown)) return remove_tree(parent, name);
  const std::string path = trash->path();
  run_detached(
      [&] {
        setpriority(PRIO_PROCESS, 0, 10);
        const auto removed =
            open_private(path, 0700).and_then([&](const Dir& d) { return remove_tree(d, thrown); });
        if (!removed && removed.error().code != ENOENT)
          tell_syslog(Urgency::problem, removed.error().message);
      },
      50ms);
  return {};
}

Result<> empty_trash(const std::string& store) {
  if (names_in(join_path(store, kTrashName)).value_or(Strings{}).empty()) return {};
  return remove_contents(TRY(open_private(TRY(open_private(store, kStoreMode)), kTrashName, 0700)));
}

}  // namespace stagehand
