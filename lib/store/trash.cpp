#include "store/trash.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include "store/stores.hpp"
#include "sys/messages.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"
#include "sys/remove_tree.hpp"
#include "sys/replace_file.hpp"

namespace stagehand {
namespace {

constexpr const char* kTrashName = "trash";

Result<> remove_own(const Dir& parent, const std::string& name, uid_t owner) {
  if (owner == geteuid()) return remove_tree(parent, name);
  const Dir directory = TRY(parent.child(name));
  if (TRY(info_of(directory.fd(), name)).owner != owner)
    return fail("{} belongs to someone else", directory.path());
  TRY(remove_contents(directory));
  return parent.remove_empty(name);
}

}  // namespace

Result<> throw_away(const std::string& store, const Dir& parent, const std::string& name) {
  // A full disk may have no room for the trash directory.
  const auto trash = open_private(TRY(Dir::open(store)), kTrashName, 0700);
  const std::string thrown = random_token();
  const uid_t owner = TRY(info_of(parent.fd(), parent.path())).owner;
  const auto move = [&]() -> Result<> {
    if (owner == geteuid()) return parent.rename(name, *trash, thrown);
    // A user can put another's directory under that name. In a directory of the user's, it is safe.
    TRY(trash->make_child(thrown, 0700));
    const Dir wrapper = TRY(trash->child(thrown));
    if (fchownat(wrapper.fd(), ".", owner, -1, 0) != 0) return cannot("create", wrapper.path());
    return parent.rename(name, wrapper, name);
  };
  if (!trash || !move()) return remove_own(parent, name, owner);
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
