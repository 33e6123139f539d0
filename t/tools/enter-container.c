// A SPANK plugin that does to a task what pyxis does: in task_init, it enters user and mount
// namespaces of its own, and the root that its argument names. Only for jobs with $IN_CONTAINER.
#define _GNU_SOURCE
#include <sched.h>
#include <slurm/spank.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

SPANK_PLUGIN(container, 1)

static int map(const char* path, const char* format, unsigned id) {
  FILE* file = fopen(path, "w");
  return file == NULL || fprintf(file, format, id, id) < 0 || fclose(file) != 0;
}

int slurm_spank_task_init(spank_t handle, int count, char** arguments) {
  char wanted[8];
  if (count != 1 || spank_getenv(handle, "IN_CONTAINER", wanted, sizeof wanted) != ESPANK_SUCCESS)
    return 0;
  const unsigned user = getuid();
  const unsigned group = getgid();
  if (prctl(PR_SET_DUMPABLE, 1) != 0 || unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0 ||
      map("/proc/self/setgroups", "deny", 0) || map("/proc/self/uid_map", "%u %u 1", user) ||
      map("/proc/self/gid_map", "%u %u 1", group) || chroot(arguments[0]) != 0 || chdir("/") != 0) {
    perror("container");
    _exit(99);
  }
  return 0;
}
