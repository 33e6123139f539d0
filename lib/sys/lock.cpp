#include "sys/lock.hpp"

#include <sys/file.h>
#include <unistd.h>

namespace stagehand {

Result<Fd> lock_file(const Dir& directory, const std::string& name, Waiting waiting, mode_t mode) {
  Fd file = TRY(directory.open_file(name, O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK, mode));
  return take_lock(std::move(file), directory.path_of(name), waiting);
}

Result<Fd> take_lock(Fd file, std::string_view name, Waiting waiting) {
  const int operation = LOCK_EX | (waiting == Waiting::give_up ? LOCK_NB : 0);
  if (TEMP_FAILURE_RETRY(flock(file.get(), operation)) != 0) return cannot("lock", name);
  return file;
}

}  // namespace stagehand
