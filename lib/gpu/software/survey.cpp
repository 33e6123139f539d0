#include "gpu/software/survey.hpp"

#include <unistd.h>

#include <algorithm>

#include "gpu/binary/image.hpp"
#include "gpu/software/inventory.hpp"
#include "script/activation.hpp"
#include "script/commands.hpp"
#include "script/containers.hpp"
#include "script/expansion.hpp"
#include "script/files.hpp"
#include "script/launchers.hpp"
#include "script/modules.hpp"
#include "script/projects.hpp"
#include "script/python_environment.hpp"
#include "sys/dir.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"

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

// Empty for an ELF file, which may be too large to read.
std::string script_in(const std::string& path) {
  return files::head(path, 4) == "\177ELF" ? "" : files::head(path);
}

bool replaces_shell(const Strings& words) { return words[0] == "exec" && words.size() > 1; }

bool hides_gpus(const Environment& variables) {
  return std::ranges::any_of(Strings{"CUDA", "ROCR", "HIP"}, [&](const std::string& vendor) {
    return has({"", "-1", "none", "NoDevFiles"},
               variables.find(vendor + "_VISIBLE_DEVICES").value_or("0"));
  });
}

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

struct Shell {
  Environment variables;
  Certainty certainty = Certainty::certain;  // that a command runs, as it is now
  int depth = 0;
};

class Surveyor {
 public:
  explicit Surveyor(const Environment& variables) : inventory_(variables) {}

  Software survey(const Strings& command, const Environment& variables) && {
    last_ = variables;
    run(command, {variables});
    // The part that was not read may have changed anything.
    if (commands_ > kMostCommands) inventory_.doubt_surroundings();
    inventory_.add_surroundings(last_, has_followed_ && !has_lost_track_);
    return std::move(inventory_).software();
  }

  Habits habits(const Strings& command, const Environment& variables) && {
    reads_code_ = false;
    run(command, {variables});
    // The script may run its Python in a way that could not be followed.
    note_environment(active_environment(last_));
    return std::move(habits_);
  }

 private:
  void note_environment(const std::string& prefix) {
    if (!reads_code_ && prefix.starts_with('/') && is_told(prefix) && is_python_environment(prefix))
      add_once(habits_.environments, prefix);
  }

  // In a process of its own, so the shell is a copy.
  void run(const Strings& words, Shell shell) {
    if (words.empty() || ++shell.depth > kDeepestCall || ++commands_ > kMostCommands) return;
    if (shares_directory(words[0])) habits_.sharer = base_name(words[0]);
    if (installs_packages(words)) {
      habits_.installs = true;
      return inventory_.doubt_packages();
    }
    if (!is_told(shell.variables.get("CUDA_VISIBLE_DEVICES")))
      shell.certainty = std::max(shell.certainty, Certainty::likely);
    const Role role = role_of(words[0]);
    // A user's own ./test or ./time is not the system's.
    const bool is_own =
        words[0].find('/') != std::string::npos && base_name(parent_path(words[0])) != "bin";
    switch (is_own && role != Role::python ? Role::other : role) {
      case Role::inert:
        has_followed_ = has_followed_ || base_name(words[0]).ends_with("-smi");
        return;
      case Role::module:
        return;
      case Role::launcher:
        return run_launcher(words, shell);
      case Role::shell:
        return run_shell(words, shell);
      case Role::python:
        return run_python(words, shell);
      case Role::conda: {
        const Strings command = apply_conda_command(words, shell.variables);
        if (!command.empty()) last_ = shell.variables;
        return run(command, shell);
      }
      case Role::builder:
        rebuilds_ = true;
        return;
      case Role::foreign:
        for (const auto& word : words) {
          if (shares_directory(word)) habits_.sharer = base_name(word);
        }
        inventory_.doubt_surroundings();
        if (const auto project = project_run(words, shell.variables))
          return run_in_project(*project, shell);
        if (const auto container = container_run(words, shell.variables))
          run_in_container(*container, shell);
        return;
      case Role::other:
        return run_file(words, shell);
    }
  }

  void run_launcher(const Strings& words, Shell& shell) {
    const auto is_container = [](const auto& word) { return word.starts_with("--container"); };
    const bool is_contained = std::ranges::any_of(words, is_container);
    if (is_contained) inventory_.doubt_surroundings();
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
                           value.ends_with("=0") || value.ends_with(":0") ||
                           holds(value, "_VISIBLE");
      if ((chooses_gpus && is_none) || word.starts_with("--het-group"))
        shell.variables.set("CUDA_VISIBLE_DEVICES", "");
      if (word.starts_with('-') || word == "profile") continue;
      if (const std::string name = assigned_name(word); !name.empty()) {
        shell.variables.set(name, word.substr(word.find('=') + 1));
        continue;
      }
      // Each launcher has its own options, so a word after one is its value unless it can be run.
      const bool may_be_value =
          (previous.starts_with('-') && previous.find('=') == previous.npos) ||
          (word[0] >= '0' && word[0] <= '9');
      if (may_be_value && role_of(word) == Role::other &&
          !files::is_program(locate(word, shell.variables))) {
        continue;
      }
      if (!is_contained) return run(from(words, i), shell);
      auto container = container_run({words.begin(), words.begin() + static_cast<ptrdiff_t>(i)},
                                     shell.variables);
      if (!container) return;
      container->command = from(words, i);
      return run_in_container(*container, shell);
    }
  }

  void run_in_project(const ProjectRun& project, Shell& shell) {
    note_environment(project.prefix);
    if (!is_python_environment(project.prefix) || project.command.empty()) return;
    activate(project.prefix, shell.variables);
    shell.certainty = std::max(shell.certainty, project.certainty);
    // What is no program is one of pixi's tasks.
    run(locate(project.command[0], shell.variables).empty() ? Strings{"python"} : project.command,
        shell);
  }

  void run_in_container(const ContainerRun& container, const Shell& shell) {
    if (!reads_code_ || files::is_in_container() || hides_gpus(shell.variables)) return;
    if (!container.has_gpu)
      return inventory_.add({{{.certainty = Certainty::likely,
                               .builds = {{Build::Kind::gpu_hidden, container.image}}}}});
    auto image = Image::open(container.image);
    // So that a container that is given the GPU shows, whatever is in it.
    inventory_.add(
        {{{.certainty = Certainty::possible, .builds = {{Build::Kind::opaque, container.image}}}}});
    if (!image) return;
    const files::Inside inside(container.image, std::move(*image), container.binds);
    Shell within{{}, std::max(shell.certainty, container.certainty), shell.depth};
    for (const char* name : {"HOME", "PYTHONPATH", "PYTHONNOUSERSITE", "HSA_XNACK"}) {
      if (const auto value = shell.variables.find(name)) within.variables.set(name, *value);
    }
    within.variables.set("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
    Surveyor inner(within.variables);
    inner.read_script(container_profile(), within);
    for (const auto& name : container.variables.names())
      within.variables.set(name, container.variables.get(name));
    within.variables.set("PWD", container.directory);
    inner.run(container.command.empty() ? Strings{"python3"} : container.command, within);
    inventory_.add(std::move(inner.inventory_).software());
  }

  void run_shell(const Strings& words, Shell& shell) {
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

  static Strings with_real_name(const std::string& path, Strings words) {
    words[0] = files::real(path).value_or(path);
    return words;
  }

  void run_python(const Strings& words, const Shell& shell) {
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
    note_environment(prefix);
    if (reads_code_ && !hides_gpus(shell.variables))
      inventory_.add_python(
          prefix, words, shell.variables,
          path.empty() ? std::max(shell.certainty, Certainty::likely) : shell.certainty);
  }

  void run_file(const Strings& words, Shell& shell) {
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
      note_environment(path_above(path, 2));
      if (reads_code_ && !rebuilds_ && !hides_gpus(shell.variables))
        // What could not be followed may have built it anew.
        inventory_.add_program(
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

  void run_script(const std::string& script, Shell& shell) {
    const Environment before = shell.variables;
    read_script(script, shell);
    if (surroundings_of(before) != surroundings_of(shell.variables)) last_ = shell.variables;
  }

  void read_script(const std::string& script, Shell& shell) {
    const bool is_sourced = shell.variables.get("BASH_SOURCE") != shell.variables.get("0");
    std::vector<Environment> outer;
    bool may_have_returned = false;  // as a .bashrc does in a shell that is not interactive
    for (const auto& [words, conditional, redirections, is_doubtful] : shell_commands(script)) {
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
        obey(words, branch);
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
        obey(words, shell);
        if (is_doubtful) shell.certainty = around;
        if (outer.empty() && (has({"exit", "return"}, words[0]) || replaces_shell(words))) return;
      }
    }
  }

  void obey(const Strings& typed, Shell& shell) {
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
  bool obey_builtin(const Strings& words, const Strings& typed, Shell& shell) {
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
    } else if (role_of(name) == Role::module) {
      apply_module_command(words, variables);
    } else if (role_of(name) == Role::conda && words.size() > 1 && words[1].ends_with("activate")) {
      apply_conda_command(words, variables);
    } else if (has({"cp", "mv", "ln", "install", "rsync", "scp"}, name)) {
      const std::string target = full_path(words.back(), variables);
      replaced_.push_back(target);
      for (const auto& word : from(words, 1))
        replaced_.push_back(join_path(target, base_name(word)));
    } else {
      return false;
    }
    return true;
  }

  void evaluate(const Strings& words, const std::string& typed, Shell& shell) {
    if (std::ranges::all_of(words, is_told)) return read_nested(join(from(words, 1), " "), shell);
    // Hooks such as "$(conda shell.bash hook)" activate an environment of their own choosing.
    for (const char* sign : {"conda", "mamba", "hook", "activate", "env", "spack"}) {
      if (typed.find(sign) != std::string::npos) return activate("", shell.variables);
    }
  }

  void source(Strings words, Shell& shell) {
    words[0] = full_path(words[0], shell.variables);
    if (source_activation(words, shell.variables)) return;
    // These define the "module" command, with more branches than can be followed.
    if (words[0].starts_with("/etc/profile") || words[0].find("/init/") != std::string::npos)
      return;
    if (!files::is_file(words[0])) return activate("", shell.variables);
    const std::string caller = shell.variables.get("BASH_SOURCE");
    shell.variables.set("BASH_SOURCE", words[0]);
    read_nested(script_in(words[0]), shell);
    shell.variables.set("BASH_SOURCE", caller);
  }

  void read_nested(const std::string& script, Shell& shell) {
    if (++shell.depth <= kDeepestCall) read_script(script, shell);
    --shell.depth;
  }

  Inventory inventory_;
  Habits habits_;
  bool reads_code_ = true;
  Environment last_;  // of the last script that chose an environment or modules
  Strings replaced_;  // files that the script writes before it runs them
  int commands_ = 0;
  bool rebuilds_ = false;
  bool has_followed_ = false;  // to a program, beyond the job's own script
  bool has_lost_track_ = false;
};

Strings start_in(const std::string& directory, Strings words, Environment& variables) {
  variables.set("PWD", directory);
  if (!variables.find("SLURM_SUBMIT_DIR")) variables.set("SLURM_SUBMIT_DIR", directory);
  // srun looks in the directory too, after $PATH.
  if (!words.empty() && locate(words[0], variables).empty() &&
      files::is_file(join_path(directory, words[0]))) {
    words[0] = join_path(directory, words[0]);
  }
  return words;
}

// A child that is stuck in a file system cannot be killed, and whoever reads a pipe would wait.
void let_go_of_pipes() {
  constexpr int most_inherited = 64;
  for (int descriptor = 0; descriptor < most_inherited; ++descriptor) {
    struct stat status{};
    if (fstat(descriptor, &status) != 0) continue;
    if (descriptor <= STDERR_FILENO || S_ISFIFO(status.st_mode)) silence(descriptor);
  }
}

}  // namespace

Software survey_command(const Strings& command, Environment variables,
                        const std::string& directory) {
  const Strings words = start_in(directory, command, variables);
  return Surveyor(variables).survey(words, variables);
}

Habits habits_of(const Strings& command, Environment variables, const std::string& directory) {
  const Strings words = start_in(directory, command, variables);
  return Surveyor(variables).habits(words, variables);
}

Software survey_path(const std::string& path, Environment variables, const std::string& directory,
                     Strings arguments) {
  for (const char* name : {"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"})
    variables.unset(name);
  const std::string full = tidy_path(join_path(directory, path));
  const bool is_environment = files::is_folder(full);
  const bool is_binary = !is_environment && files::is_file(full) && script_in(full).empty();
  // The question is about this path, whatever else is active.
  if (is_environment || is_binary) {
    for (const char* name :
         {"CONDA_PREFIX", "VIRTUAL_ENV", "PYTHONPATH", "EBPYTHONPREFIXES", "LOADEDMODULES"}) {
      variables.unset(name);
    }
  }
  if (files::is_folder(full + "/.singularity.d") || (!is_environment && Image::open(full))) {
    arguments.insert(arguments.begin(), {"apptainer", "exec", "--nv", full});
    return survey_command(arguments, variables, directory);
  }
  arguments.insert(arguments.begin(), info_of(full) ? full : path);
  if (!is_environment) return survey_command(arguments, variables, directory);
  activate(full, variables);
  return survey_command({}, variables, directory);
}

Result<Software> within_limit(const std::function<Software()>& survey, Milliseconds limit) {
  const auto work = [&]() -> Result<std::string> {
    let_go_of_pipes();
    return encode_software(survey());
  };
  return decode_software(TRY(run_forked(work, limit)));
}

}  // namespace stagehand
