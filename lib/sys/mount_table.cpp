#include "sys/mount_table.hpp"

#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

namespace stagehand {
namespace {

// The kernel writes a space as \040.
std::string without_octal_escapes(std::string_view path) {
  std::string plain;
  for (size_t at = 0; at < path.size(); ++at) {
    const bool is_escape = path[at] == '\\' && at + 3 < path.size();
    plain += is_escape
                 ? static_cast<char>(std::stoi(std::string(path.substr(at + 1, 3)), nullptr, 8))
                 : path[at];
    if (is_escape) at += 3;
  }
  return plain;
}

}  // namespace

Result<std::vector<MountEntry>> read_mount_table(const Fd& table) {
  lseek(table.get(), 0, SEEK_SET);
  std::vector<MountEntry> mounts;
  for (const auto& line : split(TRY(read_all(table.get(), "the list of mounts")), "\n")) {
    const Strings words = split(line, " ");
    const auto dash = std::ranges::find(words, "-");
    if (dash - words.begin() >= 6 && words.end() - dash > 1)
      mounts.push_back({words[0], words[1], words[2], without_octal_escapes(words[4]),
                        split(words[5], ","), dash[1]});
  }
  return mounts;
}

Result<std::vector<MountEntry>> own_mounts() {
  return read_mount_table(TRY(open_file(kOwnMountTable, O_RDONLY)));
}

std::string mount_of(int descriptor) {
  struct statx found{};
  if (statx(descriptor, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_MNT_ID, &found) == 0 &&
      (found.stx_mask & STATX_MNT_ID) != 0) {
    return std::to_string(found.stx_mnt_id);
  }
  // Before Linux 5.8. There only its owner can read this file, who is root after a change of ids.
  const int was_dumpable = prctl(PR_GET_DUMPABLE);
  prctl(PR_SET_DUMPABLE, 1);
  const auto details = read_file(text("/proc/self/fdinfo/{}", descriptor));
  if (was_dumpable != 1) prctl(PR_SET_DUMPABLE, 0);
  for (const auto& line : split(details.value_or(""), "\n")) {
    if (line.starts_with("mnt_id:")) return std::string(trim(line.substr(line.find(':') + 1)));
  }
  return {};
}

}  // namespace stagehand
