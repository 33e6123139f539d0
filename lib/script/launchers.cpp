#include "script/launchers.hpp"

#include <algorithm>
#include <map>

#include "script/commands.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

constexpr std::pair<CommandKind, std::string_view> kCommandKinds[] = {
    {CommandKind::inert,
     ": [ [[ test true false echo printf set trap wait type which ldd sbatch cat ls mkdir rm date "
     "grep sed awk sleep hostname touch nvidia-smi rocm-smi"},
    {CommandKind::launcher,
     "srun mpirun mpiexec mpiexec.hydra orterun exec command env time timeout nice nohup stdbuf "
     "numactl taskset nsys ncu nvprof compute-sanitizer"},
    {CommandKind::shell, "sh ash bash dash ksh mksh zsh csh tcsh"},
    {CommandKind::python, "python ipython torchrun deepspeed accelerate jupyter pytest"},
    {CommandKind::conda, "conda mamba micromamba"},
    {CommandKind::module, "module ml"},
    {CommandKind::builder,
     "make gmake cmake ninja nvcc hipcc nvc++ nvfortran gcc cc gfortran g++ clang++ mpicxx cargo"},
    {CommandKind::foreign,
     "apptainer singularity docker podman enroot ch-run shifter sarus uv poetry pipenv pixi pdm "
     "hatch tox nextflow snakemake"},
};

}  // namespace

CommandKind command_kind(std::string_view command) {
  static const auto kinds = [] {
    std::map<std::string, CommandKind, std::less<>> all;
    for (const auto& [kind, names] : kCommandKinds) {
      for (const auto& name : split(names, " ")) all[name] = kind;
    }
    return all;
  }();
  std::string_view name = base_name(command);
  if (name.starts_with("python")) name = name.substr(0, name.find_last_not_of("0123456789.") + 1);
  const auto found = kinds.find(name);
  return found == kinds.end() ? CommandKind::other : found->second;
}

bool installs_packages(const Strings& words) {
  const auto is_installer = [](const std::string& word) {
    return has({"pip", "pip3"}, base_name(word)) || command_kind(word) == CommandKind::conda;
  };
  const auto is_change = [](const std::string& word) {
    return has({"install", "uninstall", "update", "upgrade", "create", "remove"}, word);
  };
  const bool is_project_tool = has({"uv", "pixi", "poetry"}, base_name(words[0]));
  if (is_project_tool && words.size() > 1 && has({"sync", "install", "add", "update"}, words[1]))
    return true;
  return std::ranges::any_of(words, is_change) && command_kind(words[0]) != CommandKind::inert &&
         std::ranges::any_of(words, is_installer);
}

Strings interpreter_of(std::string_view script) {
  const std::string line = plain_script(script.substr(0, script.find('\n')));
  return line.starts_with("#!") ? split(line.substr(2), " \t") : Strings{};
}

bool is_shell_script(std::string_view script) {
  const Strings words = interpreter_of(script);
  const auto program = std::ranges::find_if(words, [](const std::string& word) {
    return base_name(word) != "env" && !word.starts_with('-') && !holds(word, "=");
  });
  return program != words.end() && command_kind(*program) == CommandKind::shell;
}

std::pair<std::string, std::string> take_option(Strings::const_iterator& word,
                                                Strings::const_iterator end,
                                                const Strings& with_value) {
  const std::string name = word->substr(0, word->find('='));
  if (name != *word) return {name, word->substr(name.size() + 1)};
  return {name, has(with_value, name) && word + 1 != end ? *++word : ""};
}

}  // namespace stagehand
