#include "sys/identity.hpp"

#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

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
  return Account{entry.pw_name, entry.pw_dir, entry.pw_uid, entry.pw_gid};
}

}  // namespace

Identity identity_of(const std::string& name, uid_t user, gid_t group) {
  Identity identity{user, group, std::vector<gid_t>(NGROUPS_MAX)};
  int count = NGROUPS_MAX;
  identity.groups.resize(
      getgrouplist(name.c_str(), group, identity.groups.data(), &count) < 0 ? 0 : count);
  return identity;
}

Result<Identity> without_revoked(const Identity& earlier) {
  const Account account = TRY(account_of(earlier.user));
  const Identity now = identity_of(account.name, account.user, account.group);
  const auto is_revoked = [&](gid_t group) { return std::ranges::count(now.groups, group) == 0; };
  Identity kept = earlier;
  std::erase_if(kept.groups, is_revoked);
  if (is_revoked(kept.group)) kept.group = now.group;
  return kept;
}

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
