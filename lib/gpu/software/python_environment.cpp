#include "gpu/software/python_environment.hpp"

#include <algorithm>
#include <set>

#include "config/yaml.hpp"
#include "gpu/software/libraries.hpp"
#include "shell/commands.hpp"
#include "shell/expansion.hpp"
#include "sys/dir.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

Strings conda_roots(const Environment& variables) {
  Strings roots;
  for (const char* name : {"CONDA_EXE", "MAMBA_EXE"})
    roots.push_back(path_above(variables.get(name), 2));
  roots.push_back(variables.get("MAMBA_ROOT_PREFIX"));
  const std::string active = variables.get("CONDA_PREFIX");
  roots.push_back(base_name(parent_path(active)) == "envs" ? path_above(active, 2) : active);
  for (const auto& directory : split(variables.get("PATH"), ":")) {
    if (is_regular_file(join_path(directory, "conda"))) roots.push_back(path_above(directory, 1));
  }
  std::erase_if(roots, [](const auto& root) { return !root.starts_with('/') || !is_told(root); });
  return roots;
}

Strings configured_directories(const Environment& variables) {
  Strings directories =
      split(variables.get("CONDA_ENVS_PATH") + ":" + variables.get("CONDA_ENVS_DIRS"), ":");
  const YamlNode settings = read_yaml(join_path(variables.get("HOME"), ".condarc"));
  for (const auto& item : settings["envs_dirs"].strings().value_or(Strings{})) {
    directories.push_back(expand_value(item, variables));
  }
  return directories;
}

// Where nothing says which conda the job has: those that the user has made, and the usual homes.
Strings likely_prefixes(const std::string& name, const std::string& home) {
  Strings prefixes = lines_of(join_path(home, ".conda/environments.txt"));
  std::erase_if(prefixes, [&](const auto& prefix) { return !prefix.ends_with("/envs/" + name); });
  for (const char* root : {".conda", "miniconda3", "anaconda3", "miniforge3", "mambaforge",
                           "micromamba", ".local/share/mamba"}) {
    prefixes.push_back(text("{}/{}/envs/{}", home, root, name));
  }
  return prefixes;
}

Strings own_sites(const std::string& prefix) {
  Strings sites;
  for (const auto& python : entries_starting(join_path(prefix, "lib"), "python")) {
    const auto site = real_path(join_path(python, "site-packages"));
    if (site) add_once(sites, *site);
  }
  return sites;
}

}  // namespace

Strings lines_of(const std::string& path) {
  return split(plain_script(read_file(path).value_or("")), "\n");
}

std::string python_setting(const Strings& lines, std::string_view name) {
  for (const auto& line : lines) {
    const size_t equals = line.find('=');
    if (equals == std::string::npos || trim(line.substr(0, line.find_first_of(":="))) != name)
      continue;
    return join(split(trim(std::string_view(line).substr(equals + 1)), "'\""), "");
  }
  return "";
}

bool is_python_environment(const std::string& prefix) {
  return is_directory(join_path(prefix, "conda-meta")) ||
         is_regular_file(join_path(prefix, "pyvenv.cfg"));
}

std::string active_environment(const Environment& variables) {
  std::string venv = variables.get("VIRTUAL_ENV");
  std::string conda = variables.get("CONDA_PREFIX");
  for (const auto& directory : split(variables.get("PATH"), ":")) {
    if (!venv.empty() && directory == join_path(venv, "bin")) return venv;
    if (!conda.empty() && directory == join_path(conda, "bin")) return conda;
  }
  return venv.empty() ? conda : venv;
}

std::string find_conda_environment(const std::string& name, const Environment& variables) {
  if (!is_told(name)) return "";
  if (name.find('/') != std::string::npos)
    return real_path(full_path(name, variables)).value_or("");
  const Strings roots = conda_roots(variables);
  if (name == "base") return roots.empty() ? "" : roots[0];
  Strings directories = configured_directories(variables);
  for (const auto& root : roots) directories.push_back(join_path(root, "envs"));
  for (const auto& directory : directories) {
    if (const auto prefix = real_path(join_path(directory, name))) return *prefix;
  }
  std::set<std::string> found;
  for (const auto& likely : likely_prefixes(name, variables.get("HOME"))) {
    if (const auto prefix = real_path(likely)) found.insert(*prefix);
  }
  return found.size() == 1 ? *found.begin() : "";
}

Strings site_directories(const std::string& prefix, const Environment& variables) {
  Strings sites;
  for (const auto& entry : split(variables.get("PYTHONPATH"), ":")) {
    if (is_told(entry)) sites.push_back(full_path(entry, variables));
  }
  const Strings venv = prefix.empty() ? Strings{} : lines_of(join_path(prefix, "pyvenv.cfg"));
  const Strings own = prefix.empty() ? Strings{} : own_sites(prefix);
  if (venv.empty() && variables.get("PYTHONNOUSERSITE").empty()) {
    for (const auto& site : own) {
      sites.push_back(text("{}/.local/lib/{}/site-packages", variables.get("HOME"),
                           base_name(parent_path(site))));
    }
  }
  sites.insert(sites.end(), own.begin(), own.end());
  Strings shared = split(variables.get("EBPYTHONPREFIXES"), ":");
  if (python_setting(venv, "include-system-site-packages") == "true") {
    shared.push_back(path_above(python_setting(venv, "home"), 1));
  }
  for (const auto& other : shared) {
    for (auto& site : own_sites(other)) sites.push_back(std::move(site));
  }
  return sites;
}

std::string project_environment(const Strings& words, const Environment& variables) {
  const std::string_view tool = base_name(words[0]);
  const auto run = std::ranges::find(words, "run");
  if (!has({"uv", "pixi", "poetry"}, tool) || run == words.end()) return "";
  const auto value_of = [&](const Strings& options, std::string otherwise) {
    for (auto word = words.begin() + 1; word != words.end(); ++word) {
      const std::string name = word->substr(0, word->find('='));
      if (has(options, name) && name != *word) return word->substr(name.size() + 1);
      if (has(options, name) && word + 1 != words.end()) return *(word + 1);
      if (word > run && !word->starts_with('-') && !(word - 1)->starts_with('-')) break;
    }
    return otherwise;
  };
  std::string project = normal_path(
      full_path(value_of({"--project", "--directory", "--manifest-path"}, "."), variables));
  const auto is_project = [&] {
    return is_regular_file(join_path(project, "pyproject.toml")) ||
           (tool == "pixi" && is_regular_file(join_path(project, "pixi.toml")));
  };
  const std::string start = project;
  while (project.size() > 1 && !is_project()) project = std::string(parent_path(project));
  if (project.size() <= 1) project = start;
  if (tool == "pixi")
    return join_path(project, ".pixi/envs/" + value_of({"-e", "--environment"}, "default"));
  return join_path(
      project, tool == "uv" ? variables.find("UV_PROJECT_ENVIRONMENT").value_or(".venv") : ".venv");
}

}  // namespace stagehand
