// The files that the command being surveyed would see: the host's, or those in its container.
#pragma once

#include "gpu/binary/image.hpp"

namespace stagehand::files {

struct Bind {
  std::string outside;
  std::string inside;
};

// While it lives, the functions below look into the image.
class Inside {
 public:
  Inside(std::string name, std::unique_ptr<Image> image, std::vector<Bind> binds);
  Inside(const Inside&) = delete;
  Inside& operator=(const Inside&) = delete;
  ~Inside();
};

bool is_in_container();
bool is_file(const std::string& path);
bool is_program(const std::string& path);
bool is_folder(const std::string& path);
Result<std::string> real(const std::string& path);
Result<Strings> names(const std::string& directory);
// Empty if it cannot be read.
std::string head(const std::string& path, size_t most = 4U << 20U);
Result<Binary> binary(const std::string& path);
// For messages: "IMAGE:PATH" for a file of the image's.
std::string shown(const std::string& path);

}  // namespace stagehand::files
