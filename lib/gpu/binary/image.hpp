// A container's root, read where it lies: a SIF, a squashfs, or a directory. Nothing is mounted.
#pragma once

#include <memory>

#include "gpu/binary/binary.hpp"

namespace stagehand {

// Its paths are absolute, and have no link before their last name.
class Image {
 public:
  struct Entry {
    enum class Kind : uint8_t { file, directory, link };
    Kind kind = Kind::file;
    std::string target{};
  };

  static Result<std::unique_ptr<Image>> open(const std::string& path);
  virtual ~Image() = default;

  virtual Result<Entry> entry(const std::string& path) = 0;
  virtual Result<Strings> names(const std::string& path) = 0;
  virtual Result<std::string> head(const std::string& path, size_t most) = 0;
  virtual Result<Binary> binary(const std::string& path) = 0;
};

// The first bytes of a file on the host.
Result<std::string> file_head(const std::string& path, size_t most);

}  // namespace stagehand
