// Whose rights a process has.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "sys/environment.hpp"
#include "sys/result.hpp"

namespace stagehand {

// One that was never filled in is nobody, and not root.
struct Identity {
  uid_t user = 65534;
  gid_t group = 65534;
  std::vector<gid_t> groups{};

  static void members(auto& self, auto each) {
    each("also", self.groups);
    each("user", self.user);
    each("group", self.group);
  }
};

// With the groups that the account has now.
Identity identity_of(const std::string& name, uid_t user, gid_t group);
// The same user, less any group that the account has lost since. Fails if it cannot be looked up.
Result<Identity> without_revoked(const Identity& earlier);

// Gives up root for good.
Result<> become(const Identity& identity);

struct Account {
  std::string name;
  std::string home;
  uid_t user = 65534;
  gid_t group = 65534;
};

// ENOENT means that the lookup worked, and there is none.
Result<Account> account_of(uid_t user);
Result<Account> account_named(const std::string& name);
// The caller's home: $HOME, or else the account's.
Result<std::string> home_in(const Environment& environment);

}  // namespace stagehand
