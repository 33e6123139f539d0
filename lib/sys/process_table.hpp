// What /proc says about other processes.
#pragma once

#include <sys/types.h>

#include <vector>

namespace stagehand {

std::vector<pid_t> descendants_of(pid_t ancestor);
bool catches_signal(pid_t process, int number);
// Whether it has executed a program since it was forked.
bool has_started(pid_t process);

}  // namespace stagehand
