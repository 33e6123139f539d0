// What /proc says about other processes.
#pragma once

#include <sys/types.h>

#include <vector>

#include "sys/strings.hpp"

namespace stagehand {

std::vector<pid_t> descendants_of(pid_t ancestor);
std::vector<pid_t> descendants_of(const std::vector<pid_t>& ancestors);
// The most memory that it has had, less the files that it maps now.
uint64_t peak_memory_of(pid_t process);

// By the cgroup of the caller's job. Without one, all is zero.
struct JobMemory {
  uint64_t without_cache = 0;  // now; files in memory count
  uint64_t peak = 0;           // with the page cache
  bool ran_out = false;        // the kernel has killed a process
};
JobMemory job_memory();
// From a task's own cgroup up to its whole job's; none outside a job.
Strings cgroups_of_job(std::string_view own);
// The paths of the files that it has open for writing.
Strings files_written_by(pid_t process);
std::string name_of_process(pid_t process);
bool catches_signal(pid_t process, int number);
// Whether it has executed a program since it was forked.
bool has_started(pid_t process);

}  // namespace stagehand
