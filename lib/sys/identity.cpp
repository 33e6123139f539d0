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
  const int code = lookup(key, &entry, buffer.data(), buffer.size(), &found);
  // A directory service that is down may be reported as ENOENT, which must not read as "none".
  if (code != 0)
    return fail("{}", cannot("look up the user", text("{}", key), code).value().message);
  if (found == nullptr) return Failure(Error{text("there is no user {}", key), ENOENT});
  return Account{entry.pw_name, entry.pw_dir, entry.pw_uid};
}

}  // namespace

Result<> become(const Identity& identity) {
  if (setgroups(identity.groups.size(), identity.groups.data()) != 0 ||
      setresgid(identity.group, identity.group, identity.group) != 0 ||
      setresuid(identity.user, identity.user, identity.user) != 0) {
    return cannot("act as", text("user {}", identity.user));
  }
  return {};
}

Result<Account> account_of(uid_t user) { return look_up(user, getpwuid_r); }

Result<std::string> home_in(const Environment& environment) {
  const std::string home = environment.get("HOME");
  return home.starts_with('/') ? home : TRY(account_of(geteuid())).home;
}

Result<Account> account_named(const std::string& name) { return look_up(name.c_str(), getpwnam_r); }

}  // namespace stagehand
