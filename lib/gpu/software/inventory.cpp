#include "gpu/software/inventory.hpp"

#include <algorithm>

#include "gpu/software/modules.hpp"
#include "gpu/software/python_environment.hpp"
#include "gpu/software/python_packages.hpp"
#include "shell/expansion.hpp"
#include "sys/dir.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

constexpr const char* kSomePackage = "python";

std::string resolved(const std::string& prefix) { return real_path(prefix).value_or(prefix); }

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
                            const std::string& choice) {
  if (!seen_.insert(join({path, choice, variables.get("LD_LIBRARY_PATH")}, "\n")).second) return;
  for (auto& use : libraries_.uses_of(path, library_path(variables))) {
    if (!choice.empty()) use.choice = choice;
    software_.uses.push_back(std::move(use));
    look_for_driver(variables);
  }
}

// Of the packages in an environment, a job may use any one, unless its imports say which.
std::vector<Use> Inventory::uses_in(const std::string& prefix, const Strings& imported,
                                    const Environment& variables) {
  if (!is_told(prefix)) return {};
  const std::vector<Package> packages = gpu_packages(prefix, variables, imported, libraries_);
  const auto is_imported = [&](const Package& package) { return has(imported, package.name); };
  const bool is_known = std::ranges::any_of(packages, [&](const Package& package) {
    return is_imported(package) && package.build.kind != Build::Kind::cpu_only;
  });
  std::vector<Use> uses;
  for (const auto& package : packages) {
    if (is_known && !is_imported(package)) continue;
    uses.push_back({Evidence::program, is_known ? "" : kSomePackage, {package.build}});
  }
  name_by_module(uses, module_uses(variables));
  if (!uses.empty()) look_for_driver(variables);
  return uses;
}

void Inventory::add_python(const std::string& prefix, const Strings& imported,
                           const Environment& variables, bool conditional) {
  const std::string real = resolved(prefix);
  if (!seen_.insert(join({real, join(imported, ","), variables.get("PYTHONPATH")}, "\n")).second)
    return;
  if (real != inherited_) replaces_inherited_ = true;
  for (auto& use : uses_in(real, imported, variables)) {
    if (conditional) use.choice = kSomePackage;
    python_.push_back({real, std::move(use)});
  }
}

void Inventory::add_surroundings(const Environment& variables) {
  const std::string prefix = resolved(active_environment(variables));
  if (prefix != inherited_) replaces_inherited_ = true;
  std::vector<Use> uses = uses_in(prefix, {}, variables);
  if (uses.empty() && !prefix.empty() && is_told(prefix)) {
    // conda-forge's GROMACS has a directory of libraries for each kind of CPU.
    for (const auto& directory : entries_starting(prefix, "lib")) {
      const auto build = libraries_.build_in(join_path(directory, "libgromacs.so"));
      if (build) uses.push_back({.choice = prefix, .builds = {*build}});
    }
    const auto toolkit = uses.empty() ? conda_toolkit(prefix) : std::nullopt;
    if (toolkit) uses.push_back({.builds = {*toolkit}});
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
    if (is_compat && is_regular_file(join_path(directory, "libcuda.so.1"))) {
      software_.brings_driver = true;
    }
  }
}

Software Inventory::software() && {
  if (packages_change_) python_.clear();
  for (auto& [prefix, use] : python_) {
    if (replaces_inherited_ && !prefix.empty() && prefix == inherited_) continue;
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
