// The files that the command being read would see: the host's, or those in its container.
#pragma once

#include <memory>

#include "sys/result.hpp"
#include "sys/strings.hpp"

namespace stagehand::files {

// A container's root. Its paths are absolute, and have no link before their last name.
class Root {
 public:
  struct Entry {
    enum class Kind : uint8_t { file, directory, link };
    Kind kind = Kind::file;
    std::string target{};
  };

  virtual ~Root() = default;
  virtual Result<Entry> entry(const std::string& path) = 0;
  virtual Result<Strings> names(const std::string& path) = 0;
  virtual Result<std::string> head(const std::string& path, size_t most) = 0;
};

struct Place {
  std::string path;  // as the command sees it
  std::optional<std::string> on_host{};
  Root::Entry::Kind kind = Root::Entry::Kind::directory;
};

struct Bind {
  std::string outside;
  std::string inside;
};

// While it lives, the functions below look into the image.
class Inside {
 public:
  Inside(std::string name, std::unique_ptr<Root> image, std::vector<Bind> binds);
  Inside(const Inside&) = delete;
  Inside& operator=(const Inside&) = delete;
  ~Inside();
};

bool is_in_container();
Root& container();
Result<Place> find(const std::string& path, int links = 0);
bool is_file(const std::string& path);
bool is_program(const std::string& path);
bool is_folder(const std::string& path);
Result<std::string> real(const std::string& path);
Result<Strings> names(const std::string& directory);
// The full paths of those in a directory whose names start so, sorted.
Strings entries_starting(const std::string& directory, std::string_view start);
// Empty if it cannot be read.
std::string head(const std::string& path, size_t most = 4U << 20U);
// For messages: "IMAGE:PATH" for a file of the image's.
std::string shown(const std::string& path);

}  // namespace stagehand::files
