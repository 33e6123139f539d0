#include "cli/doctor/wiping.hpp"

#include "shell/commands.hpp"
#include "sys/fd.hpp"
#include "sys/format.hpp"
#include "sys/path.hpp"

namespace stagehand::cli {
namespace {

// The directory, all that is in it, or the same of one above it. Not ROOT/$SLURM_JOB_ID, from where
// held results have been moved by then.
bool covers(std::string_view word, const std::string& directory) {
  std::string path = tidy_path(join(split(word.substr(word.find('=') + 1), "\"'"), ""));
  if (base_name(path).find('*') != std::string::npos) path = std::string(parent_path(path));
  return path.size() > 1 && path.starts_with('/') && path_below(path, directory);
}

// The two need not be in one command, since the path is often in a variable.
bool wipes(std::string_view script, const std::string& directory) {
  bool removes = false;
  bool names_it = false;
  for (const auto& command : shell_commands(script)) {
    for (const auto& word : command.words) {
      removes = removes || has({"rm", "-delete", "tmpwatch", "tmpreaper"}, base_name(word));
      names_it = names_it || covers(word, directory);
    }
  }
  return removes && names_it;
}

}  // namespace

std::optional<std::string> wiper_of(const std::string& directory, const SlurmSettings& slurm) {
  if (has({"/tmp", "/var/tmp", "/dev/shm"}, directory)) return "the system's clean-up";
  for (const char* key : {"Epilog", "Prolog"}) {
    for (const auto& pattern : slurm.all(key)) {
      for (const auto& script : matching_files(pattern)) {
        if (wipes(read_file(script).value_or(""), directory)) return text("the {} {}", key, script);
      }
    }
  }
  return std::nullopt;
}

}  // namespace stagehand::cli
