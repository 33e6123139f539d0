#include "sys/capabilities.hpp"

#include <linux/capability.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "sys/fd.hpp"

namespace stagehand {

namespace {

Result<> set_capabilities(uint32_t set) {
  prctl(PR_SET_KEEPCAPS, 0);
  if (geteuid() == 0) return {};
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> sets{{{set, set, 0}, {}}};
  if (syscall(SYS_capset, &header, sets.data()) != 0) return cannot("set", "the right to mount");
  return {};
}

Result<> write_setting(const std::string& path, const std::string& value) {
  return write_all(TRY(open_file(path, O_WRONLY)).get(), value, path);
}

}  // namespace

void keep_capabilities() { prctl(PR_SET_KEEPCAPS, 1); }

Result<> keep_only_mounting() { return set_capabilities(1U << unsigned{CAP_SYS_ADMIN}); }

Result<> drop_capabilities() { return set_capabilities(0); }

Result<> enter_user_namespace() {
  const uid_t user = geteuid();
  const gid_t group = getegid();
  if (unshare(CLONE_NEWUSER) != 0) return cannot("create", "a user namespace");
  TRY(write_setting("/proc/self/setgroups", "deny"));
  TRY(write_setting("/proc/self/uid_map", text("{0} {0} 1", user)));
  return write_setting("/proc/self/gid_map", text("{0} {0} 1", group));
}

}  // namespace stagehand
