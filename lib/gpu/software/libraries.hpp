// The GPU code in a program or library, and in those that the loader would bring with it.
#pragma once

#include <map>

#include "gpu/binary/binary.hpp"
#include "gpu/software/software.hpp"

namespace stagehand {

// Nothing for a file that shows no sign of a GPU.
std::optional<Build> build_of(const std::string& path, const Binary& binary);

// The NVRTC in the first of the directories that has one. `major` is 0 for any.
std::optional<Build> find_compiler(const Strings& directories, int major);

// Reads each file once.
class Libraries {
 public:
  // Of this file alone.
  std::optional<Build> build_in(const std::string& path);
  // Its own code and its libraries'; failing that, the vendor's libraries, as alternatives.
  std::vector<Use> uses_of(const std::string& path, const Strings& library_path);

 private:
  struct File {
    std::string path;  // with links resolved
    Binary binary;
  };
  const File* read(const std::string& path);
  const File* find(const std::string& name, const Strings& directories);
  std::vector<const File*> closure(const std::string& path, const Strings& library_path);

  std::map<std::string, std::optional<File>> files_;
};

}  // namespace stagehand
