// Whether other processes on this node have a file open, as the kernel's leases tell.
#pragma once

#include "sys/fd.hpp"

namespace stagehand {

// A shared mapping counts. The descriptor is open for reading only.
bool is_being_written(const Fd& file);
bool is_being_written(const std::string& path);

// Fails with EAGAIN if anything else has the file open. Whoever opens it then waits until the
// descriptor is closed.
Result<Fd> open_alone(const std::string& path, int flags);
// Whether nobody is waiting to.
bool is_still_alone(const Fd& file);

}  // namespace stagehand
