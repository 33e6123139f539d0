#include "script/python_environment.hpp"

#include <algorithm>
#include <set>

#include "config/yaml.hpp"
#include "script/commands.hpp"
#include "script/expansion.hpp"
#include "script/files.hpp"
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
    if (files::is_file(join_path(directory, "conda"))) roots.push_back(path_above(directory, 1));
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
  Strings sites = prefix == "/usr" ? own_sites("/usr/local") : Strings{};
  for (const auto& python : files::entries_starting(join_path(prefix, "lib"), "python")) {
    for (const char* name : {"site-packages", "dist-packages"}) {
      if (const auto site = files::real(join_path(python, name))) add_once(sites, *site);
    }
  }
  return sites;
}

// What the .pth files of a site directory add: eggs, and the sources of editable installs. Those
// that setuptools maps by name count with the directory that they lie in.
Strings added_by(const std::string& site) {
  Strings added;
  for (const auto& path : files::entries_starting(site, "")) {
    const bool is_finder = base_name(path).starts_with("__editable__") && path.ends_with(".py");
    for (const auto& line : is_finder || path.ends_with(".pth") ? lines_of(path) : Strings{}) {
      if (!is_finder && !line.starts_with('#') && !line.starts_with("import ") &&
          !trim(line).empty())
        added.push_back(normal_path(join_path(site, trim(line))));
      for (const auto& quoted :
           is_finder&& line.starts_with("MAPPING") ? split(line, "'\"") : Strings{}) {
        if (quoted.starts_with('/')) add_once(added, std::string(parent_path(quoted)));
      }
    }
  }
  return added;
}

}  // namespace

Strings lines_of(const std::string& path) { return split(plain_script(files::head(path)), "\n"); }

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
  return files::is_folder(join_path(prefix, "conda-meta")) ||
         files::is_file(join_path(prefix, "pyvenv.cfg"));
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
    return files::real(full_path(name, variables)).value_or("");
  const Strings roots = conda_roots(variables);
  if (name == "base") return roots.empty() ? "" : roots[0];
  Strings directories = configured_directories(variables);
  for (const auto& root : roots) directories.push_back(join_path(root, "envs"));
  for (const auto& directory : directories) {
    if (const auto prefix = files::real(join_path(directory, name))) return *prefix;
  }
  std::set<std::string> found;
  for (const auto& likely : likely_prefixes(name, variables.get("HOME"))) {
    if (const auto prefix = files::real(likely)) found.insert(*prefix);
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
  const auto add_site = [&](const std::string& site) {
    sites.push_back(site);
    for (auto& directory : added_by(site)) add_once(sites, std::move(directory));
  };
  if (venv.empty() && variables.get("PYTHONNOUSERSITE").empty()) {
    for (const auto& site : own)
      add_site(text("{}/.local/lib/{}/site-packages", variables.get("HOME"),
                    base_name(parent_path(site))));
  }
  std::ranges::for_each(own, add_site);
  Strings shared = split(variables.get("EBPYTHONPREFIXES"), ":");
  if (python_setting(venv, "include-system-site-packages") == "true") {
    shared.push_back(path_above(python_setting(venv, "home"), 1));
  }
  for (const auto& other : shared) std::ranges::for_each(own_sites(other), add_site);
  return sites;
}

}  // namespace stagehand
