#include "script/activation.hpp"

#include "script/expansion.hpp"
#include "script/files.hpp"
#include "script/python_environment.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

void note_conda_root(std::string_view root, Environment& variables) {
  if (root.starts_with('/') && is_told(root))
    variables.set("CONDA_EXE", join_path(root, "bin/conda"));
}

void activate_named(const std::string& name, Environment& variables) {
  activate(find_conda_environment(name, variables), variables);
}

}  // namespace

void activate(const std::string& prefix, Environment& variables) {
  // The next name is sought beside the environment that is being left.
  const std::string left = variables.get("CONDA_PREFIX");
  if (!variables.find("CONDA_EXE") && !left.empty()) {
    const bool is_named = base_name(parent_path(left)) == "envs";
    note_conda_root(is_named ? parent_path(parent_path(left)) : left, variables);
  }
  const bool is_venv = files::is_file(join_path(prefix, "pyvenv.cfg"));
  variables.unset(is_venv ? "CONDA_PREFIX" : "VIRTUAL_ENV");
  variables.set(is_venv ? "VIRTUAL_ENV" : "CONDA_PREFIX", prefix.empty() ? kUntold : prefix);
  prepend(variables, "PATH", prefix.empty() ? kUntold : join_path(prefix, "bin"));
}

bool source_activation(const Strings& words, Environment& variables) {
  const std::string& file = words[0];
  if (file.ends_with("/etc/profile.d/conda.sh") || file.ends_with("/etc/profile.d/mamba.sh")) {
    note_conda_root(std::string_view(file).substr(0, file.rfind("/etc/")), variables);
    return true;
  }
  if (base_name(file) == "deactivate") activate("", variables);
  if (base_name(file) != "activate") return base_name(file) == "deactivate";
  const bool is_in_prefix = base_name(parent_path(file)) == "bin";
  const std::string prefix(is_in_prefix ? parent_path(parent_path(file)) : "");
  if (words.size() > 1) {
    note_conda_root(prefix, variables);
    activate_named(words[1], variables);
  } else {
    activate(files::real(prefix).value_or(""), variables);
  }
  return true;
}

Strings apply_conda_command(const Strings& words, Environment& variables) {
  if (words.size() < 2) return {};
  if (words[1] == "deactivate") activate("", variables);
  if (words[1] != "activate" && words[1] != "run") return {};
  std::string name;
  auto word = words.begin() + 2;
  for (; word != words.end() && word->starts_with('-'); ++word) {
    if (has({"-n", "--name", "-p", "--prefix"}, *word) && word + 1 != words.end()) {
      name = *++word;
    } else if (word->starts_with("--name=") || word->starts_with("--prefix=")) {
      name = word->substr(word->find('=') + 1);
    }
  }
  if (words[1] == "activate" && name.empty()) name = word == words.end() ? "base" : *word;
  if (!name.empty()) activate_named(name, variables);
  return words[1] == "run" ? Strings(word, words.end()) : Strings{};
}

}  // namespace stagehand
