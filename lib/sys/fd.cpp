#include "sys/fd.hpp"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

namespace stagehand {

Fd::~Fd() {
  if (descriptor_ < 0) return;
  const int saved = errno;
  ::close(descriptor_);
  errno = saved;
}

Result<> Fd::close(std::string_view name) {
  if (::close(release()) != 0) return cannot("write", name);
  return {};
}

Result<Fd> open_at(int directory, const std::string& path, int flags, mode_t mode) {
  Fd file(TEMP_FAILURE_RETRY(openat(directory, path.c_str(), flags | O_CLOEXEC | O_NOCTTY, mode)));
  if (!file) return cannot((flags & O_CREAT) != 0 ? "create" : "open", path);
  // That flag is for FIFOs and leases. With it, a read of a file that is on tape would fail.
  struct statx found{};
  if ((flags & O_NONBLOCK) != 0 &&
      statx(file.get(), "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE, &found) == 0 &&
      S_ISREG(found.stx_mode))
    fcntl(file.get(), F_SETFL, flags & ~O_NONBLOCK);
  return file;
}

Result<Pipe> make_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return cannot("create", "a pipe");
  return Pipe{Fd(ends[0]), Fd(ends[1])};
}

Result<Fd> memory_file(std::string_view contents) {
  Fd file(memfd_create("stagehand", MFD_CLOEXEC));
  if (!file) return cannot("create", "a file in memory");
  TRY(write_all(file.get(), contents, "a file in memory"));
  lseek(file.get(), 0, SEEK_SET);
  return file;
}

Result<> write_all(int descriptor, std::string_view bytes, std::string_view name) {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(descriptor, bytes.data(), bytes.size()));
    if (written < 0) return cannot("write", name);
    bytes.remove_prefix(written);
  }
  return {};
}

Result<std::string> read_all(int descriptor, std::string_view name, size_t limit) {
  std::string contents;
  std::array<char, 16384> block;
  for (;;) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(descriptor, block.data(), block.size()));
    if (count < 0) return cannot("read", name);
    if (count == 0) return contents;
    contents.append(block.data(), count);
    if (contents.size() > limit)
      return fail("{} is longer than the limit of {} bytes", name, limit);
  }
}

Result<size_t> read_at(int descriptor, std::span<char> into, uint64_t offset,
                       std::string_view name) {
  size_t filled = 0;
  while (filled < into.size()) {
    const ssize_t count = TEMP_FAILURE_RETRY(pread(descriptor, &into[filled], into.size() - filled,
                                                   static_cast<off_t>(offset + filled)));
    if (count < 0) return cannot("read", name);
    if (count == 0) break;
    filled += count;
  }
  return filled;
}

std::string read_line(int descriptor, size_t limit) {
  std::string line;
  std::array<char, 4096> block;
  while (!line.ends_with('\n')) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(descriptor, block.data(), block.size()));
    if (count <= 0 || line.size() > limit) return {};
    line.append(block.data(), count);
  }
  return line;
}

Result<std::string> file_head(const std::string& path, size_t most) {
  const Fd file = TRY(open_file(path, O_RDONLY | O_NONBLOCK));
  struct stat status{};
  if (fstat(file.get(), &status) != 0) return cannot("examine", path);
  std::string bytes(std::min<uint64_t>(most, status.st_size), '\0');
  bytes.resize(TRY(read_at(file.get(), bytes, 0, path)));
  return bytes;
}

Result<std::string> read_file(const std::string& path, size_t limit, int directory) {
  const Fd file = TRY(open_at(directory, path, O_RDONLY | O_NONBLOCK));
  fcntl(file.get(), F_SETFL, 0);
  return read_all(file.get(), path, limit);
}

std::string take_written(const Fd& file) {
  lseek(file.get(), 0, SEEK_SET);
  std::string written = read_all(file.get(), "").value_or("");
  if (ftruncate(file.get(), 0) == 0) lseek(file.get(), 0, SEEK_SET);
  return written;
}

}  // namespace stagehand
