#include "sys/replace_file.hpp"

#include <sys/random.h>
#include <unistd.h>

#include "sys/clock.hpp"

namespace stagehand {

Result<> replace_file(const Dir& directory, const std::string& name, std::string_view contents,
                      mode_t mode, Durability durability) {
  const std::string temporary = ".stagehand-tmp-" + random_token();
  const std::string path = directory.path_of(name);
  auto file = directory.open_file(temporary, O_WRONLY | O_CREAT | O_EXCL, mode);
  if (!file) return cannot("create", path, file.error().code);
  const auto write = [&]() -> Result<> {
    fchmod(file->get(), mode);
    TRY(write_all(file->get(), contents, path));
    if (durability == Durability::synced && fsync(file->get()) != 0) return cannot("write", path);
    TRY(file->close(path));
    TRY(directory.rename(temporary, directory, name));
    return durability == Durability::synced ? directory.sync() : Result<>{};
  };
  auto written = write();
  if (!written) best_effort(directory.remove_file(temporary));
  return written;
}

std::string random_token() {
  uint32_t bits = 0;
  if (getrandom(&bits, sizeof bits, GRND_NONBLOCK) != sizeof bits) {
    bits = static_cast<uint32_t>(wall_clock()) ^ static_cast<uint32_t>(getpid());
  }
  return text("{:08x}", bits);
}

}  // namespace stagehand
