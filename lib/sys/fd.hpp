// An owned file descriptor, and whole reads and writes.
#pragma once

#include <fcntl.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "sys/result.hpp"

namespace stagehand {

class Fd {
 public:
  Fd() = default;
  explicit Fd(int descriptor) : descriptor_(descriptor) {}
  Fd(Fd&& other) noexcept : descriptor_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  Fd(const Fd&) = delete;
  Fd& operator=(const Fd&) = delete;
  ~Fd();

  [[nodiscard]] int get() const { return descriptor_; }
  explicit operator bool() const { return descriptor_ >= 0; }
  int release() { return std::exchange(descriptor_, -1); }
  // A network file system may report a failed write only here.
  Result<> close(std::string_view name);

 private:
  int descriptor_ = -1;
};

struct Pipe {
  Fd read;
  Fd write;
};

// Every descriptor is closed on exec.
Result<Fd> open_at(int directory, const std::string& path, int flags, mode_t mode = 0);
inline Result<Fd> open_file(const std::string& path, int flags, mode_t mode = 0) {
  return open_at(AT_FDCWD, path, flags, mode);
}
Result<Pipe> make_pipe();
// A nameless file that holds the contents, positioned at its start.
Result<Fd> memory_file(std::string_view contents);

// All that has been written to such a file, which is then empty again.
std::string take_written(const Fd& file);

inline constexpr size_t kSmallFile = 16U << 20U;

// `name` is for the message only.
Result<> write_all(int descriptor, std::string_view bytes, std::string_view name);
Result<std::string> read_all(int descriptor, std::string_view name, size_t limit = kSmallFile);
// Fills the span, unless the file ends first. Gives how much it read.
Result<size_t> read_at(int descriptor, std::span<char> into, uint64_t offset,
                       std::string_view name);
// Up to a line end, from a pipe that carries one line. Empty if the line never came whole.
std::string read_line(int descriptor, size_t limit = SIZE_MAX);
// The first bytes of a regular file.
Result<std::string> file_head(const std::string& path, size_t most);
// Does not wait on a FIFO that has no writer.
Result<std::string> read_file(const std::string& path, size_t limit = kSmallFile,
                              int directory = AT_FDCWD);

}  // namespace stagehand
