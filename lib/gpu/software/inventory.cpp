#include "gpu/software/inventory.hpp"

#include <algorithm>

#include "gpu/software/module_builds.hpp"
#include "gpu/software/python_packages.hpp"
#include "script/expansion.hpp"
#include "script/files.hpp"
#include "script/python_environment.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

// Of commands that may not run, one that suits the GPU is enough: the script may choose by the GPU.
Use as_run(Use use, Certainty certainty, const Environment& variables) {
  use.certainty = std::max(use.certainty, certainty);
  if (certainty == Certainty::possible) use.group = group_named("branch");
  const std::string xnack = variables.get("HSA_XNACK");
  for (auto& build : use.builds) {
    if (build.mode == (xnack == "1" ? "xnack+" : "xnack-") || !is_told(xnack)) build.mode.clear();
  }
  return use;
}

std::string resolved(const std::string& prefix) { return files::real(prefix).value_or(prefix); }

Strings library_path(const Environment& variables) {
  Strings directories = split(variables.get("LD_LIBRARY_PATH"), ":");
  for (auto& directory : directories) directory = full_path(directory, variables);
  return directories;
}

// A batch script may know a CPU-only PyTorch by its module alone, and its steps by its files.
void name_by_module(std::vector<Use>& uses, const std::vector<Use>& modules) {
  for (const auto& module : modules) {
    const Build& named = module.builds[0];
    const std::string name = named.source.substr(named.source.find(' ') + 1);
    for (auto& use : uses) {
      Build& build = use.builds[0];
      if (build.kind == named.kind && build.source.find(name) != std::string::npos) build = named;
    }
  }
}

}  // namespace

Inventory::Inventory(const Environment& at_start)
    : inherited_(resolved(active_environment(at_start))) {}

void Inventory::add_program(const std::string& path, const Environment& variables,
                            Certainty certainty) {
  if (!seen_
           .insert(text("{}\n{}\n{}", path, static_cast<int>(certainty),
                        variables.get("LD_LIBRARY_PATH")))
           .second)
    return;
  for (auto& use : libraries_.uses_of(path, library_path(variables))) {
    software_.uses.push_back(as_run(std::move(use), certainty, variables));
    look_for_driver(variables);
  }
}

void Inventory::add(Software software) {
  software_.uses.insert(software_.uses.end(), software.uses.begin(), software.uses.end());
  software_.brings_driver = software_.brings_driver || software.brings_driver;
}

std::vector<Use> Inventory::uses_in(const std::string& prefix, const Imports& imports,
                                    const Environment& variables) {
  if (!is_told(prefix)) return {};
  std::vector<Use> uses = package_uses(prefix, variables, imports, libraries_);
  name_by_module(uses, module_uses(variables));
  if (!uses.empty()) look_for_driver(variables);
  return uses;
}

void Inventory::add_python(const std::string& prefix, const Strings& command,
                           const Environment& variables, Certainty certainty) {
  const std::string real = resolved(prefix);
  if (!seen_
           .insert(join(
               {real, join(command, " "), variables.get("PYTHONPATH"), variables.get("PWD")}, "\n"))
           .second)
    return;
  if (real != inherited_) replaces_inherited_ = true;
  if (!is_told(real)) return;
  // What cannot be told may come first on Python's path.
  if (!is_told(variables.get("PYTHONPATH"))) certainty = std::max(certainty, Certainty::likely);
  const Imports imports = imports_of(command, site_directories(real, variables), variables);
  for (auto& use : uses_in(real, imports, variables))
    python_.push_back({real, as_run(std::move(use), certainty, variables)});
  has_unknown_python_ = has_unknown_python_ || !imports.is_known;
}

void Inventory::add_surroundings(const Environment& variables, bool is_accounted_for) {
  const std::string prefix = resolved(active_environment(variables));
  if (prefix != inherited_) replaces_inherited_ = true;
  std::vector<Use> uses = is_accounted_for && !has_unknown_python_ ? std::vector<Use>{}
                                                                   : uses_in(prefix, {}, variables);
  if (uses.empty() && !is_accounted_for && !prefix.empty() && is_told(prefix)) {
    if (const auto toolkit = conda_toolkit(prefix))
      uses.push_back({.certainty = Certainty::possible, .builds = {*toolkit}});
  }
  for (auto& use : uses) {
    use.evidence = Evidence::environment;
    python_.push_back({prefix, std::move(use)});
  }
  surroundings_ = module_uses(variables);
  if (!surroundings_.empty()) look_for_driver(variables);
}

// NVIDIA's forward-compatibility package puts a newer libcuda over the node's.
void Inventory::look_for_driver(const Environment& variables) {
  Strings directories = library_path(variables);
  directories.push_back(variables.get("CONDA_PREFIX") + "/cuda-compat");
  for (const auto& directory : directories) {
    const bool is_compat = directory.find("compat") != std::string::npos;
    if (is_compat && files::is_file(join_path(directory, "libcuda.so.1"))) {
      software_.brings_driver = true;
    }
  }
}

Software Inventory::software() && {
  if (packages_change_) python_.clear();
  for (auto& [prefix, use] : python_) {
    if (replaces_inherited_ && !prefix.empty() && prefix == inherited_ &&
        use.certainty == Certainty::possible)
      continue;
    const bool is_surrounding = use.evidence == Evidence::environment;
    if (is_surrounding && runs_elsewhere_) continue;
    software_.uses.push_back(std::move(use));
  }
  // An environment that is being filled brings a CUDA of its own.
  if (!runs_elsewhere_ && !packages_change_) {
    software_.uses.insert(software_.uses.end(), surroundings_.begin(), surroundings_.end());
  }
  return std::move(software_);
}

}  // namespace stagehand
