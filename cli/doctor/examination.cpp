#include "cli/doctor/examination.hpp"

#include "sys/dir.hpp"
#include "sys/path.hpp"

namespace stagehand::cli {

std::optional<std::string> closed_directory(const std::string& path) {
  for (std::string above = nearest_existing(path); above.size() > 1;
       above = std::string(parent_path(above))) {
    const FileInfo info = info_of(above).value_or(FileInfo{});
    if (info.is_directory() && (info.mode & S_IXOTH) == 0) return above;
  }
  return std::nullopt;
}

std::string some_of(Strings names) {
  constexpr size_t most = 4;
  const size_t count = names.size();
  if (count <= most) return join(names, ", ");
  names.resize(most - 1);
  return text("{} and {} more", join(names, ", "), count - names.size());
}

}  // namespace stagehand::cli
