#include "script/hints.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "script/expansion.hpp"
#include "script/launchers.hpp"
#include "script/python_environment.hpp"
#include "script/walker.hpp"
#include "sys/dir.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

// Each talks to other jobs, or to other checkouts, through files.
bool is_sharer(std::string_view program) {
  static const Strings names = split(
      "git git-lfs git-annex datalad dvc snakemake nextflow miniwdl toil toil-cwl-runner "
      "makeflow cylc flock",
      " ");
  return has(names, base_name(program)) || base_name(program).starts_with("cromwell");
}

bool polls_queue(const Strings& words, const Environment& variables) {
  const std::string_view name = base_name(words[0]);
  const bool asks =
      has({"squeue", "qstat", "sacct"}, name) || (name == "scontrol" && has(words, "job"));
  // Many scripts only ask about their own job, as for the time that is left.
  return asks && !has(split(join(words, " "), " ="), variables.get("SLURM_JOB_ID"));
}

bool makes_environment(const Strings& words) {
  const std::string_view name = base_name(words[0]);
  const bool is_conda = command_kind(name) == CommandKind::conda;
  return name == "virtualenv" || (is_conda && (has(words, "create") || has(words, "remove"))) ||
         ((name == "uv" || (command_kind(name) == CommandKind::python && has(words, "-m"))) &&
          (has(words, "venv") || has(words, "virtualenv")));
}

Strings moved_by(const Strings& words) {
  Strings operands;
  bool has_target = false;
  for (auto word = words.begin() + 1; word != words.end(); ++word) {
    const std::string option = take_option(word, words.end(), {"-t", "--target-directory"}).first;
    has_target = has_target || has({"-t", "-T", "--target-directory"}, option);
    if (!option.starts_with('-')) operands.push_back(*word);
  }
  if (!has_target && !operands.empty()) operands.pop_back();
  return operands;
}

void add_glob(std::set<std::string>& globs, const std::string& word, const Environment& variables) {
  std::string path = normal_path(full_path(word.substr(word.find('=') + 1), variables));
  if (word.starts_with('-') && !holds(word, "=")) return;
  // "$name.out" would match most logs.
  if (base_name(path).starts_with(kUntold)) return;
  if (!is_told(parent_path(path))) path = std::string(base_name(path));
  std::ranges::replace(path, *kUntold, '*');
  if (path != "*") globs.insert(std::move(path));
}

bool glob_matches(const std::string& glob, const std::string& path) {
  if (fnmatch(std::string(base_name(glob)).c_str(), std::string(base_name(path)).c_str(),
              FNM_PERIOD) != 0)
    return false;
  const std::string directory(parent_path(glob));
  const std::string wanted(parent_path(path));
  return !glob.starts_with('/') || fnmatch(directory.c_str(), wanted.c_str(), FNM_PATHNAME) == 0 ||
         resolved_path(directory) == wanted;
}

// Those that follow the subcommand, if it works only on Lustre, BeeGFS or GPFS.
Strings striped_by(const Strings& words) {
  const std::string_view name = base_name(words[0]);
  const bool is_lustre =
      name == "lfs" && words.size() > 1 && !has({"quota", "df", "help"}, words[1]);
  const bool is_beegfs =
      name.starts_with("beegfs") && holds_any(join(words, " "), {"pattern", "entry"});
  if (!is_lustre && !is_beegfs && !has({"lfs_migrate", "mmchattr"}, name)) return {};
  Strings operands;
  for (auto word = words.begin() + (is_lustre ? 2 : 1); word != words.end(); ++word) {
    // A count or a size is an option's value.
    const bool is_number = holds("-0123456789", word->substr(0, 1)) && word + 1 != words.end();
    if (!is_number) operands.push_back(*word);
  }
  return operands;
}

bool enroot_binds_home(const Environment& variables) {
  std::string value = variables.get("ENROOT_MOUNT_HOME");
  for (const char* file : {"/etc/enroot/enroot.conf", "/usr/local/etc/enroot/enroot.conf"}) {
    for (const auto& line : split(read_file(file).value_or(""), "\n")) {
      const Strings words = split(line, " \t=");
      if (value.empty() && words.size() > 1 && words[0] == "ENROOT_MOUNT_HOME") value = words[1];
    }
  }
  return has({"y", "yes", "true", "1"}, lower(value));
}

class HintFinder final : public Walker {
 public:
  Hints hints() && {
    // The script may run its Python in a way that could not be followed.
    on_environment(active_environment(last_variables()));
    return std::move(hints_);
  }

  void note_containers(const Strings& words, const Environment& variables) {
    for (const auto& word : words) {
      const bool is_enroot = base_name(word) == "enroot" || word.starts_with("--container-image") ||
                             word.starts_with("--container-name");
      hints_.runs_container =
          hints_.runs_container || is_enroot || has({"apptainer", "singularity"}, base_name(word));
      hints_.binds_home =
          hints_.binds_home || word == "--container-mount-home" ||
          (is_enroot && !has(words, "--no-container-mount-home") && enroot_binds_home(variables));
    }
  }

 private:
  // A .bashrc defines functions that most jobs never call.
  static bool is_in_profile(const Shell& shell) {
    const std::string file = shell.variables.get("BASH_SOURCE");
    return shell.certainty == Certainty::possible && file != shell.variables.get("0") &&
           holds(normal_path(file), "/.");
  }

  void read_apart(const std::string& script, Shell shell) { read_nested(script, shell); }

  void on_typed(const ShellCommand& command, const Shell& shell) override {
    if (is_in_profile(shell)) return;
    Strings words = command.words;
    for (const auto& redirection : command.redirections) words.push_back(redirection.target);
    for (const auto& word : words) {
      for (const auto& script : substitutions_in(word)) read_apart(script, shell);
      hints_.names_scratch = hints_.names_scratch || holds_any(word, {"STAGE_DIR", "SLURM_TMPDIR"});
      hints_.puts_at_exit = hints_.puts_at_exit || holds(word, "--at-exit");
      hints_.sets_tmpdir = hints_.sets_tmpdir || word.starts_with("TMPDIR=");
    }
    words = expand_words(words, shell.variables);
    for (const auto& word : words) {
      if (base_name(word) != "*") add_glob(hints_.named, word, shell.variables);
    }
    note_containers(words, shell.variables);
  }

  void on_command(const Strings& words, const Shell& shell) override {
    if (is_in_profile(shell)) return;
    const std::string_view name = base_name(words[0]);
    if (name == "trap" && words.size() > 1) read_apart(words[1], shell);
    // These run a command that is among their words.
    const bool is_wrapper = command_kind(name) == CommandKind::foreign ||
                            command_kind(name) == CommandKind::python ||
                            has({"xargs", "parallel", "watch", "find", "java"}, name);
    for (const auto& word : is_wrapper ? words : Strings{words[0]}) {
      if (is_sharer(word)) hints_.company = text("runs {}", base_name(word));
    }
    if (polls_queue(words, shell.variables)) hints_.company = text("polls the queue with {}", name);

    for (const auto& word : striped_by(words)) {
      const std::string path = full_path(word, shell.variables);
      add_once(hints_.striped, is_told(path) ? resolved_path(normal_path(path)) : "");
    }

    if (!has({"mv", "rm", "rmdir"}, name) && !makes_environment(words)) return;
    Strings replaced = name == "mv" ? moved_by(words) : Strings(words.begin() + 1, words.end());
    if (name == "uv") replaced.emplace_back(".venv");
    for (const auto& word : replaced) {
      add_glob(hints_.replaced, word, shell.variables);
      if (command_kind(name) == CommandKind::conda)
        add_glob(hints_.replaced, join_path(kUntold, word), {});
    }
  }

  void on_environment(const std::string& prefix) override {
    if (prefix.starts_with('/') && is_told(prefix) && is_python_environment(prefix))
      add_once(hints_.environments, prefix);
  }

  void on_python(const std::string& /*prefix*/, const Strings& words, const Environment& variables,
                 Certainty /*certainty*/) override {
    const auto program = std::find_if(words.begin() + 1, words.end(), [&](const std::string& word) {
      return files::is_file(full_path(word, variables));
    });
    const std::string source =
        program == words.end() ? join(words, " ") : script_in(full_path(*program, variables));
    hints_.puts_at_exit = hints_.puts_at_exit || holds(source, "--at-exit");
    for (const char* driver : {"squeue", "submitit", "dask_jobqueue"}) {
      if (holds(source, driver))
        hints_.company = text("runs a Python program that uses {}", driver);
    }
  }

  void on_installation() override { hints_.installs = true; }

  Hints hints_;
};

}  // namespace

bool Hints::names(const std::string& path) const {
  return std::ranges::any_of(named, [&](const auto& glob) { return glob_matches(glob, path); });
}

bool Hints::replaces(const std::string& path) const {
  for (std::string above = path; above.size() > 1; above = std::string(parent_path(above))) {
    for (const auto& glob : replaced) {
      if ((glob.starts_with('/') || above == path) && glob_matches(glob, above)) return true;
    }
  }
  return false;
}

Hints hints_of(const Strings& command, Environment variables, const std::string& directory,
               const Strings& options) {
  HintFinder finder;
  finder.note_containers(options, variables);
  finder.walk(command, std::move(variables), directory);
  return std::move(finder).hints();
}

}  // namespace stagehand
