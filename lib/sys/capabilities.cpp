#include "sys/capabilities.hpp"

#include <sched.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <memory>

#include "sys/fd.hpp"

namespace stagehand {

namespace {

using Capabilities = std::unique_ptr<std::remove_pointer_t<cap_t>, int (*)(void*)>;

// `wanted` is as in cap_from_text(3).
Result<> set_capabilities(const char* wanted) {
  prctl(PR_SET_KEEPCAPS, 0);
  if (geteuid() == 0) return {};
  const Capabilities set(cap_from_text(wanted), cap_free);
  if (!set || cap_set_proc(set.get()) != 0) return cannot("set", "the right to mount");
  return {};
}

Result<> write_setting(const std::string& path, const std::string& value) {
  return write_all(TRY(open_file(path, O_WRONLY)).get(), value, path);
}

}  // namespace

void keep_capabilities() { prctl(PR_SET_KEEPCAPS, 1); }

Result<> keep_only_mounting() { return set_capabilities("cap_sys_admin=ep"); }

Result<> drop_capabilities() { return set_capabilities("="); }

Result<> enter_user_namespace() {
  const uid_t user = geteuid();
  const gid_t group = getegid();
  prctl(PR_SET_DUMPABLE, 1);  // or else root owns the files below
  if (unshare(CLONE_NEWUSER) != 0) return cannot("create", "a user namespace");
  TRY(write_setting("/proc/self/setgroups", "deny"));
  TRY(write_setting("/proc/self/uid_map", text("{0} {0} 1", user)));
  return write_setting("/proc/self/gid_map", text("{0} {0} 1", group));
}

}  // namespace stagehand
