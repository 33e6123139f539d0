// What /proc says about other processes.
#pragma once

#include <sys/types.h>

#include <vector>

#include "sys/strings.hpp"

namespace stagehand {

std::vector<pid_t> descendants_of(pid_t ancestor);
// The paths of the files that it has open for writing.
Strings files_written_by(pid_t process);
std::string name_of_process(pid_t process);
bool catches_signal(pid_t process, int number);
// Whether it has executed a program since it was forked.
bool has_started(pid_t process);

}  // namespace stagehand
