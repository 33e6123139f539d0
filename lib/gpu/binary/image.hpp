// A container's root, read where it lies: a SIF, a squashfs, or a directory. Nothing is mounted.
#pragma once

#include <memory>

#include "gpu/binary/binary.hpp"
#include "script/files.hpp"

namespace stagehand {

class Image : public files::Root {
 public:
  static Result<std::unique_ptr<Image>> open(const std::string& path);

  virtual Result<Binary> binary(const std::string& path) = 0;
};

// At a path as the surveyed command sees it: on the host, or in its container.
Result<Binary> binary_at(const std::string& path);

}  // namespace stagehand
