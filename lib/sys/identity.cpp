#include "sys/identity.hpp"

#include <grp.h>
#include <pwd.h>
#include <unistd.h>

namespace stagehand {
namespace {

template <class Key, class Lookup>
Result<Account> look_up(Key key, Lookup lookup) {
  std::vector<char> buffer(1U << 16U);
  passwd entry{};
  passwd* found = nullptr;
  lookup(key, &entry, buffer.data(), buffer.size(), &found);
  if (found == nullptr) return fail("there is no user {}", key);
  return Account{entry.pw_name, entry.pw_dir};
}

}  // namespace

Result<> become(const Identity& identity) {
  if (geteuid() != 0 && geteuid() == identity.user) return {};
  if (setgroups(identity.groups.size(), identity.groups.data()) != 0 ||
      setresgid(identity.group, identity.group, identity.group) != 0 ||
      setresuid(identity.user, identity.user, identity.user) != 0) {
    return cannot("act as", text("user {}", identity.user));
  }
  return {};
}

Result<Account> account_of(uid_t user) { return look_up(user, getpwuid_r); }

Result<Account> account_named(const std::string& name) { return look_up(name.c_str(), getpwnam_r); }

}  // namespace stagehand
