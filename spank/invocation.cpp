#include "spank/invocation.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <span>

#include "plan/script.hpp"
#include "sys/dir.hpp"
#include "sys/path.hpp"

namespace stagehand::spank {
namespace {

std::span<char*>& command_line() {
  static std::span<char*> words;
  return words;
}

// glibc hands a library's constructors the arguments of main.
__attribute__((constructor)) void remember_command_line(int count, char** words) {
  command_line() = {words, static_cast<size_t>(count)};
}

bool is_script(const char* path) {
  if (path[0] == '-' || !is_regular_file(path)) return false;
  const auto file = open_file(path, O_RDONLY);
  std::array<char, 2> start{};
  return file && read(file->get(), start.data(), 2) == 2 && start == std::array{'#', '!'};
}

char** find_script() {
  if (command_line().empty() || base_name(command_line()[0]) != "sbatch") return nullptr;
  for (char*& word : command_line().subspan(1)) {
    if (is_script(word)) return &word;
  }
  return nullptr;
}

}  // namespace

Invocation guess_invocation() {
  Invocation invocation;
  const std::string here = working_directory().value_or("/");
  Strings words(command_line().begin(), command_line().end());
  if (char** script = find_script()) {
    invocation.script_path = join_path(here, *script);
    invocation.script = read_file(*script).value_or("");
    words = script_directives(invocation.script);
    words.insert(words.end(), &command_line()[1], script);
  }
  if (command_line().empty()) return invocation;
  if (base_name(command_line()[0]) == "sbatch") {
    invocation.script = option_value(words, "wrap").value_or(invocation.script);
    invocation.has_export_file = std::ranges::any_of(
        words, [](const std::string& word) { return word.starts_with("--export-"); });
  }
  invocation.starts_no_shell =
      !words.empty() && base_name(words[0]) == "salloc" && has(words, "--no-shell");
  const std::string named = join_path(here, option_value(words, "chdir", 'D').value_or(""));
  invocation.directory = is_directory(named) ? named : here;
  return invocation;
}

void pin_script(const std::string& directory) {
  if (char** script = find_script()) *script = strdup(join_path(directory, *script).c_str());
}

}  // namespace stagehand::spank
