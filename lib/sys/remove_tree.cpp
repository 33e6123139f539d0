#include "sys/remove_tree.hpp"

#include <unistd.h>

#include "sys/identity.hpp"
#include "sys/mount_table.hpp"
#include "sys/replace_file.hpp"

namespace stagehand {
namespace {

// Deeper directories are moved up to the top, which bounds the stack and the open descriptors.
constexpr int kDeepest = 64;

// Root needs no permission, and so changes no mode.
void allow_owner(const Dir& directory) {
  if (geteuid() != 0) chmod(text("/proc/self/fd/{}", directory.fd()).c_str(), 0700);
}

// A user can move a directory into scratch that holds another's, which they could not delete. An id
// with no account is one that a rootless container made, provided that accounts can be looked up.
Result<> check_owner(uid_t user, uid_t owner, const std::string& path) {
  if (geteuid() != 0 || user == 0 || owner == user) return {};
  const auto other = if_present(account_of(owner));
  if (other && *other)
    return fail("{} is not removed, since it belongs to {}", path, (*other)->name);
  const auto own = other ? account_of(user) : Failure(other.error());
  if (!own)
    return fail("{} is not removed, since its owner could not be checked: {}", path,
                own.error().message);
  return {};
}

class Remover {
 public:
  explicit Remover(const Dir& top) : top_(top), mount_(mount_of(top.fd())) {}

  Result<> run() {
    const uid_t owner = TRY(info_of(top_.fd(), top_.path())).owner;
    do {
      moved_up_ = false;
      TRY(empty(top_, 0, owner));
    } while (moved_up_);
    return {};
  }

 private:
  // `user` is the first owner on the way down that is not root.
  Result<> empty(const Dir& directory, int depth, uid_t user) {
    Result<> outcome;
    for (const auto& name : TRY(directory.names())) {
      auto removed = remove(directory, name, depth, user);
      if (!removed && removed.error().code != ENOENT) outcome = removed;
    }
    return outcome;
  }

  Result<> remove(const Dir& parent, const std::string& name, int depth, uid_t user) {
    if (unlinkat(parent.fd(), name.c_str(), 0) == 0) return {};
    if (errno != EISDIR) return cannot("remove", parent.path_of(name));
    const Dir directory = TRY(parent.child(name));
    if (mount_.empty() || mount_of(directory.fd()) != mount_) {
      return cannot("remove", directory.path(), EBUSY);
    }
    const uid_t owner = TRY(info_of(directory.fd(), directory.path())).owner;
    if (auto checked = check_owner(user, owner, directory.path()); !checked) {
      return parent.remove_empty(name) ? Result<>{} : checked;
    }
    allow_owner(directory);
    if (depth >= kDeepest) {
      moved_up_ = true;
      return parent.rename(name, top_, "deep-" + random_token());
    }
    TRY(empty(directory, depth + 1, user == 0 ? owner : user));
    return parent.remove_empty(name);
  }

  const Dir& top_;
  std::string mount_;
  bool moved_up_ = false;
};

}  // namespace

Result<> remove_contents(const Dir& directory) {
  allow_owner(directory);
  return Remover(directory).run();
}

Result<> remove_tree(const Dir& parent, const std::string& name) {
  if (unlinkat(parent.fd(), name.c_str(), 0) == 0 || errno == ENOENT) return {};
  if (errno != EISDIR) return cannot("remove", parent.path_of(name));
  const Dir directory = TRY(parent.child(name));
  if (mount_of(directory.fd()) != mount_of(parent.fd()))
    return cannot("remove", directory.path(), EBUSY);
  TRY(remove_contents(directory));
  return parent.remove_empty(name);
}

}  // namespace stagehand
