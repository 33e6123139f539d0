// What /proc says about other processes.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "sys/strings.hpp"

namespace stagehand {

// It looks at each of the node's processes once, so that to ask again costs little.
class ProcessTree {
 public:
  // These and their descendants. One that has been orphaned since an earlier call stays a member.
  const std::set<pid_t>& members(const std::vector<pid_t>& roots);

 private:
  std::map<pid_t, pid_t> parents_;
  std::set<pid_t> members_;
};

std::set<pid_t> descendants_of(pid_t ancestor);

struct ProcessUse {
  uint64_t peak_memory = 0;  // less the files that it maps now
  uint64_t code = 0;         // the size of its executable mappings
  double cpu_seconds = 0;    // with those of its children that have ended
};
ProcessUse use_of(pid_t process);

// By the cgroup of the caller's job. Without one, all is zero.
struct JobMemory {
  uint64_t without_cache = 0;  // now; files in memory count
  uint64_t peak = 0;           // with the page cache
  bool ran_out = false;        // the kernel has killed a process
};
JobMemory job_memory();
// The processor time of all its processes so far, if a cgroup counts that.
std::optional<double> job_cpu_seconds();
// From a task's own cgroup up to its whole job's; none outside a job.
Strings cgroups_of_job(std::string_view own);
// The paths of the files that it has open for writing.
Strings files_written_by(pid_t process);
std::string name_of_process(pid_t process);
bool catches_signal(pid_t process, int number);
// Whether it has executed a program since it was forked.
bool has_started(pid_t process);

}  // namespace stagehand
