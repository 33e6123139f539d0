#include "spank/user_invocation.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <span>

#include "plan/script.hpp"
#include "script/launchers.hpp"
#include "sys/dir.hpp"
#include "sys/fd.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"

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

bool is_sbatch() { return !command_line().empty() && base_name(command_line()[0]) == "sbatch"; }

CommandLine split_own_line() {
  return split_command_line({command_line().begin(), command_line().end()}, [](const auto& word) {
    if (is_sbatch()) return is_regular_file(word) && file_head(word, 2) == "#!";
    return holds(word, "/") || is_regular_file(word) ||
           find_program(word, Environment::of_process().get("PATH"));
  });
}

char** find_script() {
  const size_t place = is_sbatch() ? split_own_line().command : 0;
  return place == 0 ? nullptr : &command_line()[place];
}

std::string& script_on_input() {
  static std::string script;
  return script;
}

}  // namespace

// A pipe gives only what has been written to it so far, which has the #SBATCH lines.
void peek_at_script() {
  if (!is_sbatch() || find_script() != nullptr) return;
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
  if (command_line().empty()) return invocation;
  const CommandLine line = split_own_line();
  invocation.is_sure = line.is_sure;
  invocation.is_batch = is_sbatch();
  if (char** script = find_script()) {
    invocation.command.assign(script, command_line().data() + command_line().size());
    invocation.command[0] = join_path(here, *script);
    invocation.script = read_file(*script).value_or("");
  } else {
    invocation.script = script_on_input();
  }
  invocation.options = script_directives(invocation.script);
  invocation.options.insert(invocation.options.end(), line.options.begin(), line.options.end());
  // Each part of a heterogeneous srun has options of its own, after the command of the one before.
  const Strings words =
      is_sbatch() ? invocation.options : Strings(command_line().begin(), command_line().end());
  if (is_sbatch()) {
    if (const auto wrapped = option_value(words, "wrap"))
      invocation.script = "#!/bin/sh\n" + *wrapped;
    invocation.has_export_file = std::ranges::any_of(
        words, [](const std::string& word) { return word.starts_with("--export-"); });
  }
  if (invocation.command.empty() && is_shell_script(invocation.script))
    invocation.command = {"sh", "-c", invocation.script};
  if (has({"srun", "salloc"}, base_name(command_line()[0]))) {
    if (base_name(words[0]) == "srun" && has(words, ":") && !has(line.options, ":"))
      invocation.options.emplace_back(":");
    invocation.command = words;
    invocation.command[0] = "srun";
  }
  invocation.dependency = option_value(words, "dependency", 'd').value_or("");
  invocation.starts_no_shell = base_name(command_line()[0]) == "salloc" && has(words, "--no-shell");
  const std::string named = join_path(here, option_value(words, "chdir", 'D').value_or(""));
  invocation.directory = is_directory(named) ? named : here;
  for (const auto& file : {option_value(words, "output", 'o'), option_value(words, "error", 'e'),
                           option_value(words, "input", 'i')}) {
    if (file && holds(*file, "%")) invocation.slurm_opens_files = true;
  }
  invocation.waits = !is_sbatch() || has(words, "--wait") || has(words, "-W");
  return invocation;
}

bool types_megabytes() {
  const Strings words(command_line().begin(), command_line().end());
  return std::ranges::any_of(
      std::array{"mem", "mem-per-cpu", "mem-per-gpu"},
      [&](const char* name) { return holds(lower(option_value(words, name).value_or("")), "m"); });
}

bool types_deadline() {
  return !command_line().empty() &&
         std::ranges::any_of(split_own_line().options,
                             [](const std::string& word) { return word.starts_with("--dea"); });
}

void pin_script(const std::string& directory) {
  if (char** script = find_script()) *script = strdup(join_path(directory, *script).c_str());
}

}  // namespace stagehand::spank
