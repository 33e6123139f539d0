#include "spank/user_invocation.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <span>

#include "plan/script.hpp"
#include "sys/dir.hpp"
#include "sys/fd.hpp"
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

std::string& script_on_input() {
  static std::string script;
  return script;
}

}  // namespace

// A pipe gives only what has been written to it so far, which has the #SBATCH lines.
void peek_at_script() {
  if (command_line().empty() || base_name(command_line()[0]) != "sbatch" ||
      find_script() != nullptr)
    return;
  const Strings words(command_line().begin(), command_line().end());
  if (option_value(words, "wrap")) return;
  std::string start(256U << 10U, '\0');
  ssize_t length = pread(STDIN_FILENO, start.data(), start.size(), 0);
  pollfd input{STDIN_FILENO, POLLIN, 0};
  if (const auto copy = make_pipe();
      length < 0 && copy && isatty(STDIN_FILENO) == 0 && poll(&input, 1, 200) > 0 &&
      tee(STDIN_FILENO, copy->write.get(), start.size(), SPLICE_F_NONBLOCK) > 0) {
    length = read(copy->read.get(), start.data(), start.size());
  }
  start.resize(std::max<ssize_t>(length, 0));
  if (start.starts_with("#!")) script_on_input() = start.substr(0, start.rfind('\n') + 1);
}

Invocation guess_invocation() {
  Invocation invocation;
  const std::string here = working_directory().value_or("/");
  Strings words(command_line().begin(), command_line().end());
  if (char** script = find_script()) {
    invocation.command.assign(script, command_line().data() + command_line().size());
    invocation.command[0] = join_path(here, *script);
    invocation.script = read_file(*script).value_or("");
    words = script_directives(invocation.script);
    words.insert(words.end(), &command_line()[1], script);
  } else if (!script_on_input().empty()) {
    invocation.script = script_on_input();
    const Strings directives = script_directives(invocation.script);
    words.insert(words.begin() + 1, directives.begin(), directives.end());
  }
  if (command_line().empty()) return invocation;
  if (base_name(command_line()[0]) == "sbatch") {
    invocation.script = option_value(words, "wrap").value_or(invocation.script);
    invocation.has_export_file = std::ranges::any_of(
        words, [](const std::string& word) { return word.starts_with("--export-"); });
  }
  if (invocation.command.empty() && !invocation.script.empty())
    invocation.command = {"sh", "-c", invocation.script};
  if (has({"srun", "salloc"}, base_name(command_line()[0]))) {
    invocation.command = words;
    invocation.command[0] = "srun";
  }
  invocation.dependency = option_value(words, "dependency", 'd').value_or("");
  invocation.starts_no_shell =
      !words.empty() && base_name(words[0]) == "salloc" && has(words, "--no-shell");
  const std::string named = join_path(here, option_value(words, "chdir", 'D').value_or(""));
  invocation.directory = is_directory(named) ? named : here;
  for (const auto& file : {option_value(words, "output", 'o'), option_value(words, "error", 'e'),
                           option_value(words, "input", 'i')}) {
    if (file && holds(*file, "%")) invocation.slurm_opens_files = true;
  }
  invocation.waits =
      base_name(command_line()[0]) != "sbatch" || has(words, "--wait") || has(words, "-W");
  return invocation;
}

bool starts_mpi_daemons() {
  return std::ranges::any_of(
      command_line(), [](const char* word) { return has({"orted", "prted"}, base_name(word)); });
}

bool types_megabytes() {
  const Strings words(command_line().begin(), command_line().end());
  return std::ranges::any_of(
      std::array{"mem", "mem-per-cpu", "mem-per-gpu"},
      [&](const char* name) { return holds(lower(option_value(words, name).value_or("")), "m"); });
}

void pin_script(const std::string& directory) {
  if (char** script = find_script()) *script = strdup(join_path(directory, *script).c_str());
}

}  // namespace stagehand::spank
