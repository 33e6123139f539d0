#include "sys/replace_file.hpp"

#include <unistd.h>

#include <random>

namespace stagehand {

std::string temporary_with(std::string_view token) { return text(".stagehand-tmp-{}", token); }

Result<> replace_file(const Dir& directory, const std::string& name, std::string_view contents,
                      mode_t mode, Durability durability, std::string_view token) {
  const std::string temporary = temporary_with(token.empty() ? random_token() : token);
  if (!token.empty()) best_effort(directory.remove_file(temporary));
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

Result<> rewrite_line(const Dir& directory, const std::string& name, std::string line, mode_t mode,
                      Durability durability) {
  constexpr size_t room_to_grow = 64;
  const std::string path = directory.path_of(name);
  const Fd file =
      TRY(directory.open_file(name, O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK, mode));
  const size_t before = TRY(info_of(file.get(), path)).size;
  line.insert(line.size() - 1, before >= line.size() ? before - line.size() : room_to_grow, ' ');
  TRY(write_all(file.get(), line, path));
  if (durability == Durability::synced && fsync(file.get()) != 0) return cannot("write", path);
  return {};
}

std::string random_token() { return text("{:08x}", std::random_device()()); }

}  // namespace stagehand
