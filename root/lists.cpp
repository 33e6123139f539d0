#include "root/lists.hpp"

#include <unistd.h>

#include "store/reservation.hpp"
#include "store/stores.hpp"
#include "sys/path.hpp"

namespace stagehand::root {

Result<FileInfo> make_for_user(const Dir& parent, const std::string& name, const Identity& user) {
  TRY(parent.make_child(name, 0700));
  const Fd made = TRY(parent.open_file(name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
  const FileInfo info = TRY(info_of(made.get(), name));
  if (info.owner != geteuid() || (info.mode & 0077U) != 0 ||
      !TRY(TRY(parent.child(name)).names()).empty() || !TRY(parent.info(name)).same_file(info)) {
    return fail("{} was replaced while it was being made", parent.path_of(name));
  }
  // The setgid bit of a root would give results a group that their destination should decide.
  if (fchmod(made.get(), 0700) != 0 || fchown(made.get(), user.user, user.group) != 0) {
    return cannot("make the user the owner of", parent.path_of(name));
  }
  return info;
}

Result<> enter_in_lists(const Dir& store, const Run& run) {
  const std::string name(base_name(run.path));
  const Dir users = TRY(open_private(store, kUsersName, kStoreMode));
  const std::string own = std::to_string(run.identity.user);
  if (!users.contains(own)) TRY(make_for_user(users, own, run.identity));
  if (const Dir list = TRY(users.child(own)); !list.contains(name))
    TRY(list.make_link(name, "../../" + name));
  const Dir promises = TRY(open_private(store, kPromisesName, 0755));
  if (!run.is_held())
    best_effort(TRY(store.child(name)).link(kReservationName, promises, digest(name)));
  return {};
}

Result<> close_to_others(const Dir& store) {
  if ((TRY(info_of(store.fd(), store.path())).mode & (S_IRGRP | S_IROTH)) == 0) return {};
  for (const auto& path : TRY(runs_in(store.path()))) {
    if (const auto run = Run::load(path)) TRY(enter_in_lists(store, *run));
  }
  return fchmodat(store.fd(), ".", kStoreMode, 0) == 0 ? Result<>{} : cannot("close", store.path());
}

}  // namespace stagehand::root
