#include "sys/mounts.hpp"

#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

namespace stagehand {

namespace {

// glibc before 2.36 has neither these calls nor their constants.
constexpr long kOpenTree = 428;
constexpr long kMoveMount = 429;
constexpr long kMountSetattr = 442;
constexpr unsigned kClone = 1;
constexpr unsigned kRecursive = 0x8000;
constexpr unsigned kBothByDescriptor = 0x44;
constexpr uint64_t kReadOnly = 0x1;
constexpr uint64_t kNoSuidNoDev = 0x6;

struct Attributes {
  uint64_t set;
  uint64_t clear;
  uint64_t propagation;
  uint64_t user_namespace;
};

}  // namespace

Result<> enter_mount_namespace() {
  if (unshare(CLONE_NEWNS) != 0 || mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) != 0)
    return cannot("create", "a mount namespace");
  return {};
}

Result<Fd> clone_mount(int source, std::string_view name, Submounts submounts) {
  const unsigned flags =
      kClone | O_CLOEXEC | AT_EMPTY_PATH | (submounts == Submounts::take ? kRecursive : 0);
  Fd clone(static_cast<int>(syscall(kOpenTree, source, "", flags)));
  if (!clone) return cannot("mount", name);
  return clone;
}

Result<> disarm_mount(const Fd& mount, std::string_view name, Writing writing) {
  Attributes attributes{kNoSuidNoDev | (writing == Writing::refused ? kReadOnly : 0), 0, MS_PRIVATE,
                        0};
  if (syscall(kMountSetattr, mount.get(), "", AT_EMPTY_PATH | kRecursive, &attributes,
              sizeof attributes) != 0)
    return cannot("mount", name);
  return {};
}

Result<> attach_mount(const Fd& mount, int target, std::string_view name, Writing writing) {
  TRY(disarm_mount(mount, name, writing));
  if (syscall(kMoveMount, mount.get(), "", target, "", kBothByDescriptor) != 0)
    return cannot("mount", name);
  return {};
}

}  // namespace stagehand
