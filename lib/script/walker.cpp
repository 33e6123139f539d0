#include "script/walker.hpp"

#include <algorithm>

#include "script/activation.hpp"
#include "script/expansion.hpp"
#include "script/launchers.hpp"
#include "script/modules.hpp"
#include "script/python_environment.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

constexpr int kDeepestCall = 16;
constexpr size_t kDeepestSubshell = 64;
constexpr int kMostCommands = 5000;

Strings from(const Strings& words, size_t first) {
  return {words.begin() + static_cast<ptrdiff_t>(std::min(first, words.size())), words.end()};
}

// As a shell finds it. Empty if it is not there, or if $PATH cannot be told that far.
std::string locate(const std::string& command, const Environment& variables) {
  if (!is_told(command)) return "";
  if (command.find('/') != std::string::npos) {
    const std::string path = full_path(command, variables);
    return files::is_file(path) ? path : "";
  }
  for (const auto& directory : split(variables.get("PATH"), ":")) {
    const std::string path = full_path(join_path(directory, command), variables);
    if (!is_told(path)) break;
    if (files::is_program(path)) return path;
  }
  return "";
}

bool replaces_shell(const Strings& words) { return words[0] == "exec" && words.size() > 1; }

// Where a wrapper's "$(pick_directory)/gmx" may lead: to that name in a directory beside the
// wrapper's own. With "/opt/bin.$SIMD/gmx", to any directory that starts so.
Strings alternatives_for(const std::string& command, const std::string& wrapper) {
  const std::string_view name = base_name(command);
  const std::string_view directory = parent_path(command);
  std::string_view parent = parent_path(directory);
  if (directory == kUntold && name == base_name(wrapper))
    parent = parent_path(parent_path(wrapper));
  if (!is_told(name) || !is_told(parent) || !parent.starts_with('/')) return {};
  const std::string_view start = base_name(directory).substr(0, base_name(directory).find(kUntold));
  Strings paths = files::entries_starting(std::string(parent), start);
  for (auto& path : paths) path = join_path(path, name);
  std::erase_if(paths, [&](const auto& path) { return path == wrapper || !files::is_file(path); });
  return paths;
}

void assign(const std::string& word, Environment& variables) {
  const std::string name = assigned_name(word);
  // In "PATHS=/new:$PATHS", an unset list is an empty one.
  if (name.ends_with("PATH") && !variables.find(name)) variables.set(name, "");
  const std::string start = word[name.size()] == '+' ? variables.get(name) : "";
  variables.set(name, start + expand_value(word.substr(word.find('=') + 1), variables));
}

// After a command that may not have run, whatever it changed is untold.
void blur(Environment& variables, const Environment& before) {
  for (const auto& names : {variables.names(), before.names()}) {
    for (const auto& name : names) {
      if (variables.find(name) != before.find(name)) variables.set(name, kUntold);
    }
  }
}

Strings surroundings_of(const Environment& variables) {
  return {active_environment(variables), variables.get("LOADEDMODULES"),
          variables.get("PYTHONPATH"), variables.get("LD_LIBRARY_PATH")};
}

Strings with_real_name(const std::string& path, Strings words) {
  words[0] = files::real(path).value_or(path);
  return words;
}

}  // namespace

std::string script_in(const std::string& path) {
  return files::head(path, 4) == "\177ELF" ? "" : files::head(path);
}

void Walker::walk(Strings command, Environment variables, const std::string& directory) {
  variables.set("PWD", directory);
  if (!variables.find("SLURM_SUBMIT_DIR")) variables.set("SLURM_SUBMIT_DIR", directory);
  // srun looks in the directory too, after $PATH.
  if (!command.empty() && locate(command[0], variables).empty() &&
      files::is_file(join_path(directory, command[0]))) {
    command[0] = join_path(directory, command[0]);
  }
  last_ = variables;
  run(command, {variables});
  // The part that was not read may have changed anything.
  if (commands_ > kMostCommands) on_unseen_software();
}

// In a process of its own, so the shell is a copy.
void Walker::run(const Strings& words, Shell shell) {
  if (words.empty() || ++shell.depth > kDeepestCall || ++commands_ > kMostCommands) return;
  on_command(words, shell);
  if (installs_packages(words)) return on_installation();
  if (!is_told(shell.variables.get("CUDA_VISIBLE_DEVICES")))
    shell.certainty = std::max(shell.certainty, Certainty::likely);
  const CommandKind kind = command_kind(words[0]);
  // A user's own ./test or ./time is not the system's.
  const bool is_own =
      words[0].find('/') != std::string::npos && base_name(parent_path(words[0])) != "bin";
  switch (is_own && kind != CommandKind::python ? CommandKind::other : kind) {
    case CommandKind::inert:
      has_followed_ = has_followed_ || base_name(words[0]).ends_with("-smi");
      return;
    case CommandKind::module:
      return;
    case CommandKind::launcher:
      return run_launcher(words, shell);
    case CommandKind::shell:
      return run_shell(words, shell);
    case CommandKind::python:
      return run_python(words, shell);
    case CommandKind::conda: {
      const Strings command = apply_conda_command(words, shell.variables);
      if (!command.empty()) last_ = shell.variables;
      return run(command, shell);
    }
    case CommandKind::builder:
      rebuilds_ = true;
      return;
    case CommandKind::foreign:
      on_unseen_software();
      if (const auto project = project_run(words, shell.variables))
        return run_in_project(*project, shell);
      if (const auto container = container_run(words, shell.variables))
        on_container(*container, shell);
      return;
    case CommandKind::other:
      return run_file(words, shell);
  }
}

void Walker::run_launcher(const Strings& words, Shell& shell) {
  const auto is_container = [](const auto& word) { return word.starts_with("--container"); };
  const bool is_contained = std::ranges::any_of(words, is_container);
  if (is_contained) on_unseen_software();
  if (words[0] == "command" && words.size() > 1 && lower(words[1]) == "-v") return;
  for (size_t i = 1; i < words.size(); ++i) {
    const std::string& word = words[i];
    const std::string& previous = words[i - 1];
    if (has({"-D", "-wdir", "--wdir"}, word) || word.starts_with("--chdir")) {
      shell.variables.set("PWD", kUntold);
    }
    // Such a step has other GPUs or none, and is checked when it starts.
    const bool chooses_gpus = word.starts_with("--gres") || word.starts_with("--gpus") ||
                              word.starts_with("-G") ||
                              (word.starts_with("--export") && holds(word, "_VISIBLE_DEVICES"));
    const std::string& value =
        holds(word, "=") || (word.starts_with("-G") && word != "-G") || i + 1 == words.size()
            ? word
            : words[i + 1];
    const bool is_none = value.ends_with("none") || has({"0", "-G0"}, value) ||
                         value.ends_with("=0") || value.ends_with(":0") || holds(value, "_VISIBLE");
    if ((chooses_gpus && is_none) || word.starts_with("--het-group"))
      shell.variables.set("CUDA_VISIBLE_DEVICES", "");
    if (word.starts_with('-') || word == "profile") continue;
    if (const std::string name = assigned_name(word); !name.empty()) {
      shell.variables.set(name, word.substr(word.find('=') + 1));
      continue;
    }
    // Each launcher has its own options, so a word after one is its value unless it can be run.
    const bool may_be_value = (previous.starts_with('-') && previous.find('=') == previous.npos) ||
                              (word[0] >= '0' && word[0] <= '9');
    if (may_be_value && command_kind(word) == CommandKind::other &&
        !files::is_program(locate(word, shell.variables))) {
      continue;
    }
    if (!is_contained) return run(from(words, i), shell);
    auto container =
        container_run({words.begin(), words.begin() + static_cast<ptrdiff_t>(i)}, shell.variables);
    if (!container) return;
    container->command = from(words, i);
    return on_container(*container, shell);
  }
}

void Walker::run_in_project(const ProjectRun& project, Shell& shell) {
  on_environment(project.prefix);
  if (!is_python_environment(project.prefix) || project.command.empty()) return;
  activate(project.prefix, shell.variables);
  shell.certainty = std::max(shell.certainty, project.certainty);
  // What is no program is one of pixi's tasks.
  run(locate(project.command[0], shell.variables).empty() ? Strings{"python"} : project.command,
      shell);
}

void Walker::run_shell(const Strings& words, Shell& shell) {
  bool is_inline = false;
  for (size_t i = 1; i < words.size(); ++i) {
    if (words[i].starts_with('-')) {
      if (has({"-n", "-s"}, words[i])) return;
      is_inline = is_inline || (!words[i].starts_with("--") && words[i].ends_with('c'));
      if (words[i].ends_with('o')) ++i;
    } else if (is_inline) {
      set_arguments(shell.variables, i + 1 < words.size() ? from(words, i + 1) : Strings{"sh"});
      return run_script(words[i], shell);
    } else {
      const std::string path = full_path(words[i], shell.variables);
      set_arguments(shell.variables, with_real_name(path, from(words, i)));
      return run_script(script_in(path), shell);
    }
  }
}

void Walker::run_python(const Strings& words, const Shell& shell) {
  has_followed_ = true;
  // A venv's python is a link out of it, so links are not resolved.
  const std::string path = locate(words[0], shell.variables);
  std::string prefix(parent_path(parent_path(path)));
  if (prefix.empty() || !is_python_environment(prefix)) {
    const bool is_named = words[0].find('/') != std::string::npos;
    const std::string active = is_named ? "" : active_environment(shell.variables);
    if (!active.empty() || path.empty()) prefix = active;
    if (prefix == "/") prefix = "/usr";
  }
  on_environment(prefix);
  on_python(prefix, words, shell.variables,
            path.empty() ? std::max(shell.certainty, Certainty::likely) : shell.certainty);
}

void Walker::run_file(const Strings& words, Shell& shell) {
  if (!is_told(words[0])) {
    has_lost_track_ = true;
    shell.certainty = Certainty::possible;
    for (const auto& path : alternatives_for(words[0], shell.variables.get("0"))) {
      Strings command = words;
      command[0] = path;
      run(command, shell);
    }
    return;
  }
  const std::string path = locate(words[0], shell.variables);
  has_lost_track_ = has_lost_track_ || path.empty();
  if (path.empty() || has(replaced_, path)) return;

  const std::string script = script_in(path);
  has_followed_ = has_followed_ || shell.depth > 1 || script.empty();
  if (script.empty()) {
    on_environment(path_above(path, 2));
    // What could not be followed may have built it anew.
    if (!rebuilds_)
      on_program(
          path, shell.variables,
          std::max(shell.certainty, has_lost_track_ ? Certainty::likely : Certainty::certain));
    return;
  }
  Strings command = interpreter_of(script);
  if (command.empty()) command = {"sh"};
  command.push_back(path);
  command.insert(command.end(), words.begin() + 1, words.end());
  run(command, shell);
}

void Walker::run_script(const std::string& script, Shell& shell) {
  const Environment before = shell.variables;
  read_script(script, shell);
  if (surroundings_of(before) != surroundings_of(shell.variables)) last_ = shell.variables;
}

void Walker::read_script(const std::string& script, Shell& shell) {
  const bool is_sourced = shell.variables.get("BASH_SOURCE") != shell.variables.get("0");
  std::vector<Environment> outer;
  bool may_have_returned = false;  // as a .bashrc does in a shell that is not interactive
  for (const auto& command : shell_commands(script)) {
    const auto& [words, conditional, redirections, is_doubtful] = command;
    if (++commands_ > kMostCommands) return;
    if (words[0] == "(") {
      if (outer.size() == kDeepestSubshell) commands_ = kMostCommands;
      outer.push_back(shell.variables);
    } else if (words[0] == ")") {
      if (outer.empty()) continue;
      shell.variables = std::move(outer.back());
      outer.pop_back();
    } else if (conditional || may_have_returned) {
      may_have_returned = may_have_returned || (is_sourced && words[0] == "return");
      Shell branch{shell.variables, Certainty::possible, shell.depth};
      obey(command, branch);
      // What follows may not be reached. An exit after "||" only gives up.
      if (replaces_shell(words)) shell.certainty = Certainty::possible;
      if (words[0] == "exit" && (words.size() == 1 || words[1] == "0"))
        shell.certainty = std::max(shell.certainty, Certainty::likely);
      if (branch.variables.assignments() == shell.variables.assignments()) continue;
      blur(branch.variables, shell.variables);
      shell.variables = std::move(branch.variables);
    } else {
      const Certainty around = shell.certainty;
      if (is_doubtful) shell.certainty = std::max(around, Certainty::likely);
      obey(command, shell);
      if (is_doubtful) shell.certainty = around;
      if (outer.empty() && (has({"exit", "return"}, words[0]) || replaces_shell(words))) return;
    }
  }
}

void Walker::obey(const ShellCommand& command, Shell& shell) {
  on_typed(command, shell);
  const Strings& typed = command.words;
  const auto is_assignment = [](const std::string& word) { return !assigned_name(word).empty(); };
  const auto name = std::ranges::find_if_not(typed, is_assignment);
  if (name == typed.end() || has({"export", "local", "declare", "readonly"}, *name)) {
    for (const auto& word : typed) {
      if (is_assignment(word)) assign(word, shell.variables);
    }
    return;
  }
  const Strings words = expand_words({name, typed.end()}, shell.variables);
  if (words.empty() || obey_builtin(words, typed, shell)) return;
  Shell child = shell;
  for (auto word = typed.begin(); word != name; ++word) assign(*word, child.variables);
  run(words, std::move(child));
}

// Those that change the shell itself.
bool Walker::obey_builtin(const Strings& words, const Strings& typed, Shell& shell) {
  Environment& variables = shell.variables;
  const std::string& name = words[0];
  if (name == "cd" || name == "pushd" || name == "popd") {
    const bool is_named = words.size() > 1 && !words.back().starts_with('-');
    variables.set("PWD", is_named ? full_path(words.back(), variables) : kUntold);
  } else if (name == "for" || name == "read" || name == "unset") {
    for (const auto& word : from(words, 1)) {
      variables.set(word, name == "unset" ? "" : kUntold);
      if (name == "unset" && word.ends_with("_VISIBLE_DEVICES")) variables.unset(word);
      if (name == "for") break;
    }
  } else if (name == "shift") {
    Strings arguments(10, kUntold);
    arguments[0] = variables.get("0");
    set_arguments(variables, arguments);
  } else if (name == "source" || name == ".") {
    if (words.size() > 1) source(from(words, 1), shell);
  } else if (name == "eval") {
    evaluate(words, lower(join(typed, " ")), shell);
  } else if (has({"deactivate", "workon", "spack", "pyenv"}, name)) {
    activate("", variables);
  } else if (command_kind(name) == CommandKind::module) {
    apply_module_command(words, variables);
  } else if (command_kind(name) == CommandKind::conda && words.size() > 1 &&
             words[1].ends_with("activate")) {
    apply_conda_command(words, variables);
  } else if (has({"cp", "mv", "ln", "install", "rsync", "scp"}, name)) {
    on_command(words, shell);
    const std::string target = full_path(words.back(), variables);
    replaced_.push_back(target);
    for (const auto& word : from(words, 1)) replaced_.push_back(join_path(target, base_name(word)));
  } else {
    return false;
  }
  return true;
}

void Walker::evaluate(const Strings& words, const std::string& typed, Shell& shell) {
  if (std::ranges::all_of(words, is_told)) return read_nested(join(from(words, 1), " "), shell);
  // Hooks such as "$(conda shell.bash hook)" activate an environment of their own choosing.
  for (const char* sign : {"conda", "mamba", "hook", "activate", "env", "spack"}) {
    if (typed.find(sign) != std::string::npos) return activate("", shell.variables);
  }
}

void Walker::source(Strings words, Shell& shell) {
  words[0] = full_path(words[0], shell.variables);
  if (source_activation(words, shell.variables)) return;
  // These define the "module" command, with more branches than can be followed.
  if (words[0].starts_with("/etc/profile") || words[0].find("/init/") != std::string::npos) return;
  if (!files::is_file(words[0])) return activate("", shell.variables);
  const std::string caller = shell.variables.get("BASH_SOURCE");
  shell.variables.set("BASH_SOURCE", words[0]);
  read_nested(script_in(words[0]), shell);
  shell.variables.set("BASH_SOURCE", caller);
}

void Walker::read_nested(const std::string& script, Shell& shell) {
  if (++shell.depth <= kDeepestCall) read_script(script, shell);
  --shell.depth;
}

}  // namespace stagehand
