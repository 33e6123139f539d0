#include "sys/lock.hpp"

#include <sys/file.h>
#include <unistd.h>

namespace stagehand {

Result<Fd> lock_file(const Dir& directory, const std::string& name, Waiting waiting,
                     Sharing sharing, mode_t mode) {
  Fd file = TRY(directory.open_file(name, O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK, mode));
  const int operation = (sharing == Sharing::shared ? LOCK_SH : LOCK_EX) |
                        (waiting == Waiting::give_up ? LOCK_NB : 0);
  if (TEMP_FAILURE_RETRY(flock(file.get(), operation)) != 0) {
    return cannot("lock", directory.path_of(name));
  }
  return file;
}

}  // namespace stagehand
