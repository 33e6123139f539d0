#include "script/hints.hpp"

#include <algorithm>

#include "script/commands.hpp"
#include "sys/path.hpp"

namespace stagehand {

bool shares_directory(std::string_view command) {
  static const Strings names =
      split("snakemake nextflow cromwell miniwdl toil toil-cwl-runner makeflow cylc flock", " ");
  return has(names, base_name(command));
}

bool handles_links(const Strings& words) {
  static const Strings always = split(
      "tar gtar bsdtar cpio pax 7z 7za mksquashfs htar dtar dcp dsync rsync rclone git mv ln rm "
      "find gzip pigz bzip2 pbzip2 xz zstd lz4",
      " ");
  const std::string_view name = base_name(words[0]);
  const auto keeps_links = [](const std::string& word) {
    return word.starts_with('-') && holds_any(word, {"a", "r", "R", "d", "P", "y"});
  };
  if (name == "xargs")
    return words.size() > 1 && std::ranges::any_of(words, [](const std::string& word) {
             return word == "cp" || has(always, word);
           });
  return has(always, name) || (has({"cp", "zip"}, name) && std::ranges::any_of(words, keeps_links));
}

bool substitutes_links(const Strings& typed) {
  for (const std::string_view word : typed) {
    for (size_t at = 0; (at = word.find("$(", at)) != std::string_view::npos; at += 2) {
      const size_t length = shell_unit_length(word.substr(at));
      for (const auto& command :
           shell_commands(word.substr(at + 2, std::max<size_t>(length, 3) - 3))) {
        if (handles_links(command.words)) return true;
      }
    }
  }
  return false;
}

bool python_handles_links(std::string_view source) {
  return holds_any(source, {"tarfile", "shutil"});
}

}  // namespace stagehand
