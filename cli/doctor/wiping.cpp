#include "cli/doctor/wiping.hpp"

#include <algorithm>

#include "script/commands.hpp"
#include "script/expansion.hpp"
#include "sys/dir.hpp"
#include "sys/path.hpp"

namespace stagehand::cli {
namespace {

bool removes(const Strings& words) {
  return std::ranges::any_of(words, [](const std::string& word) {
    return has({"rm", "-delete", "tmpwatch", "tmpreaper"}, base_name(word));
  });
}

// Held results have left ROOT/JOBID by then, for ROOT/.stagehand.
bool spares_held_results(const Strings& words) {
  return holds_any(join(words, " "), {"JOB_ID", "JOBID", ".stagehand"});
}

// The directory, all that is in it, or the same of one above it.
bool mounts(std::string path, const std::string& directory) {
  if (!is_told(path)) return false;
  if (base_name(path).find('*') != std::string::npos) path = std::string(parent_path(path));
  return path.size() > 1 && path_below(resolved_path(path), directory);
}

bool wipes(std::string_view script, const std::string& directory) {
  Environment variables;
  const std::vector<ShellCommand> commands = shell_commands(script);
  for (auto command = commands.begin(); command != commands.end(); ++command) {
    for (const auto& word : command->words) {
      const std::string name = assigned_name(word);
      if (!name.empty())
        variables.set(name, expand_value(word.substr(word.find('=') + 1), variables));
    }
    const Strings words = expand_words(command->words, variables);
    if (words.size() < 2) continue;
    if (words[0] == "cd") variables.set("PWD", full_path(words.back(), variables));
    if (words[0] == "for") variables.set(words[1], words.back());
    const bool feeds_next = base_name(words[0]) == "find" && command + 1 != commands.end() &&
                            command[1].words[0] == "xargs" && removes(command[1].words);
    if ((!removes(words) && !feeds_next) || spares_held_results(command->words)) continue;
    for (const auto& word : words) {
      if (mounts(full_path(word, variables), directory)) return true;
    }
  }
  return false;
}

}  // namespace

std::optional<std::string> wiper_of(const std::string& directory, const SlurmSettings& slurm) {
  const std::string real = resolved_path(directory);
  if (has({"/tmp", "/var/tmp", "/dev/shm"}, real)) return "the system's clean-up";
  for (const char* key : {"Epilog", "Prolog"}) {
    for (const auto& pattern : slurm.all(key)) {
      for (const auto& script : matching_files(pattern)) {
        if (wipes(read_file(script).value_or(""), real)) return text("the {} {}", key, script);
      }
    }
  }
  return std::nullopt;
}

}  // namespace stagehand::cli
