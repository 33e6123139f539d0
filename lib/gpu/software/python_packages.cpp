#include "gpu/software/python_packages.hpp"

#include <algorithm>

#include "gpu/models/toolkits.hpp"
#include "script/expansion.hpp"
#include "script/files.hpp"
#include "script/python_environment.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

using Kind = Build::Kind;

constexpr size_t kMostLibrariesOfAPackage = 64;

class Finder {
 public:
  Finder(const std::string& prefix, const Environment& variables, Libraries& libraries)
      : prefix_(prefix),
        variables_(variables),
        sites_(site_directories(prefix, variables)),
        libraries_(libraries) {}

  // The package's directory; empty if it is not installed.
  [[nodiscard]] std::string place_of(std::string_view name) const {
    for (const auto& site : sites_) {
      if (files::is_folder(join_path(site, name))) return join_path(site, name);
    }
    return "";
  }

  std::optional<Build> torch() {
    const std::string place = place_of("torch");
    const std::string version_file = join_path(place, "version.py");
    const Strings version = place.empty() ? Strings{} : lines_of(version_file);
    const auto lacks = [&](const char* name) {
      return has({"", "None"}, python_setting(version, name));
    };
    Strings paths;
    for (const char* name : {"libtorch_cuda_cu.so", "libtorch_cuda.so", "libtorch_hip.so"}) {
      if (!place.empty()) paths.push_back(text("{}/lib/{}", place, name));
    }
    if (python_setting(version, "cuda") == "None" && lacks("hip") && lacks("xpu") &&
        std::ranges::none_of(paths, files::is_file)) {
      return Build{Kind::cpu_only, files::shown(files::real(version_file).value_or(version_file))};
    }
    // conda-forge keeps the library in a package of its own.
    const std::string root = place.empty() ? prefix_ : path_above(place, 4);
    if (!root.empty()) paths.push_back(join_path(root, "lib/libtorch_cuda.so"));
    auto build = first_build(place, paths);
    const int cuda = parse_cuda(python_setting(version, "cuda"));
    if (build && cuda != 0) build->cuda = cuda;
    return build;
  }

  std::optional<Build> tensorflow() {
    const std::string place = place_of("tensorflow");
    if (place.empty()) return std::nullopt;
    const std::string info = files::head(place + "/python/platform/build_info.py");
    if (info.find("('is_cuda_build', False)") != std::string::npos &&
        info.find("('is_rocm_build', True)") == std::string::npos) {
      return std::nullopt;
    }
    return first_build(place, {place + "/libtensorflow_cc.so.2",
                               place + "/python/_pywrap_tensorflow_internal.so"});
  }

  std::optional<Build> jax() {
    const std::string place = place_of("jax_plugins");
    if (place.empty()) return std::nullopt;
    Strings paths = files::entries_starting(place, "xla_cuda");
    for (auto& file : paths) file += "/xla_cuda_plugin.so";
    return first_build(place, paths);
  }

  [[nodiscard]] std::optional<Build> cupy() const {
    const std::string place = place_of("cupy");
    if (place.empty()) return std::nullopt;
    constexpr std::string_view wheel = "cupy_cuda";
    const Strings records = files::entries_starting(path_above(place, 1), wheel);
    const std::string_view major =
        records.empty() ? "" : base_name(records[0]).substr(wheel.size(), 2);
    return compiler_of(place, parse_cuda(major) / 1000);
  }

  [[nodiscard]] std::optional<Build> openmm() const {
    const std::string plugin = join_path(prefix_, "lib/plugins/libOpenMMCUDA.so");
    if (prefix_.empty() || !files::is_file(plugin)) return std::nullopt;
    Build build = compiler_of(plugin, 0);
    if (build.kind == Kind::compiler) build.kind = Kind::ptx_compiler;
    return build;
  }

  std::optional<Build> framework(const std::string& name) {
    if (name == "torch") return torch();
    if (name == "tensorflow") return tensorflow();
    if (name == "jax") return jax();
    if (name == "cupy") return cupy();
    if (name == "openmm") return openmm();
    return first_build(place_of(name), {});
  }

  // Extensions lie at the top of a package or one directory down, and conda's also in lib/.
  std::vector<Build> extensions(const std::string& name, const std::string& place) {
    Strings paths{place};
    if (!prefix_.empty()) paths.push_back(text("{}/lib/lib{}.so", prefix_, name));
    for (const auto& path : files::entries_starting(place, "")) {
      paths.push_back(path);
      if (holds(base_name(path), ".") || has({"tests", "include", "__pycache__"}, base_name(path)))
        continue;
      for (auto& inner : files::entries_starting(path, "")) paths.push_back(std::move(inner));
    }
    std::erase_if(paths, [](const std::string& path) {
      return !path.ends_with(".so") && !holds(base_name(path), ".so.");
    });
    paths.resize(std::min(paths.size(), kMostLibrariesOfAPackage));
    std::vector<Build> builds;
    for (const auto& path : paths) {
      if (auto build = libraries_.build_in(path)) builds.push_back(std::move(*build));
    }
    return builds;
  }

 private:
  std::optional<Build> first_build(const std::string& place, const Strings& paths) {
    for (const auto& file : paths) {
      if (auto build = libraries_.build_in(file)) return build;
    }
    return place.empty() ? std::nullopt : std::optional(Build{Kind::opaque, place});
  }

  [[nodiscard]] Build compiler_of(const std::string& place, int major) const {
    Strings directories;
    if (const std::string wheels = place_of("nvidia"); !wheels.empty()) {
      directories = {wheels + "/cuda_nvrtc/lib", wheels + "/cu13/lib"};
    }
    if (!prefix_.empty()) directories.push_back(join_path(prefix_, "lib"));
    for (auto& one : split(variables_.get("LD_LIBRARY_PATH"), ":")) {
      if (!is_told(one)) break;
      directories.push_back(std::move(one));
    }
    return find_compiler(directories, major).value_or(Build{Kind::opaque, place});
  }

  const std::string& prefix_;
  const Environment& variables_;
  Strings sites_;
  Libraries& libraries_;
};

}  // namespace

std::vector<Use> package_uses(const std::string& prefix, const Environment& variables,
                              const Imports& imports, Libraries& libraries) {
  Finder finder(prefix, variables, libraries);
  std::vector<Use> uses;
  const auto add_framework = [&](const std::string& name, Certainty certainty) {
    const int64_t group = certainty == Certainty::possible ? group_named("framework") : 0;
    if (auto build = finder.framework(name))
      uses.push_back({Evidence::program, certainty, group, {*std::move(build)}});
  };
  for (const auto& [name, package] : imports.packages) {
    if (is_framework(name)) {
      add_framework(name, package.certainty);
      continue;
    }
    // A package may have a library for each kind of GPU.
    for (auto& build : finder.extensions(name, package.place)) {
      // One in a subpackage may never be loaded.
      const std::string_view directory = base_name(parent_path(build.source));
      const bool is_main = package.place.ends_with(".so") || has({name, "lib", "capi"}, directory);
      uses.push_back({Evidence::program,
                      is_main ? package.certainty : std::max(package.certainty, Certainty::likely),
                      group_named(package.place),
                      {std::move(build)}});
    }
  }
  if (imports.is_known || !uses.empty()) return uses;
  for (const auto& name : frameworks()) {
    // It comes with PyTorch, and says nothing of what the job runs.
    if (name != "triton") add_framework(name, Certainty::possible);
  }
  return uses;
}

std::optional<Build> conda_toolkit(const std::string& prefix) {
  for (const auto& path : files::entries_starting(join_path(prefix, "conda-meta"), "cuda")) {
    for (const std::string_view package : {"cudatoolkit-", "cuda-version-"}) {
      if (!base_name(path).starts_with(package)) continue;
      const int cuda = parse_cuda(base_name(path).substr(package.size()));
      if (cuda != 0) return Build{.kind = Kind::opaque, .source = path, .cuda = cuda};
    }
  }
  return std::nullopt;
}

}  // namespace stagehand
