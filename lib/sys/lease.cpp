#include "sys/lease.hpp"

#include <csignal>

namespace stagehand {
namespace {

// Whoever breaks a lease sends its holder a signal, which must not be one that a supervisor passes
// on to the task.
bool take_lease(const Fd& file, int kind) {
  fcntl(file.get(), F_SETSIG, SIGCHLD);
  return fcntl(file.get(), F_SETLEASE, kind) == 0;
}

}  // namespace

bool is_being_written(const Fd& file) {
  if (!take_lease(file, F_RDLCK)) return errno == EAGAIN;
  fcntl(file.get(), F_SETLEASE, F_UNLCK);
  return false;
}

bool is_being_written(const std::string& path) {
  const auto file = open_file(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW);
  return file && is_being_written(*file);
}

Result<Fd> open_alone(const std::string& path, int flags) {
  Fd file = TRY(open_file(path, flags | O_NONBLOCK | O_NOFOLLOW));
  if (!take_lease(file, F_WRLCK)) return cannot("take a lease on", path);
  return file;
}

bool is_still_alone(const Fd& file) { return fcntl(file.get(), F_GETLEASE) == F_WRLCK; }

}  // namespace stagehand
