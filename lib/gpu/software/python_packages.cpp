#include "gpu/software/python_packages.hpp"

#include <algorithm>

#include "gpu/models/toolkits.hpp"
#include "gpu/software/python_environment.hpp"
#include "shell/commands.hpp"
#include "shell/expansion.hpp"
#include "sys/dir.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

using Kind = Build::Kind;

constexpr size_t kLargestAssembler = 128U << 20U;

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
      if (is_directory(join_path(site, name))) return join_path(site, name);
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
    Strings files;
    for (const char* name : {"libtorch_cuda_cu.so", "libtorch_cuda.so", "libtorch_hip.so"}) {
      if (!place.empty()) files.push_back(text("{}/lib/{}", place, name));
    }
    if (python_setting(version, "cuda") == "None" && lacks("hip") && lacks("xpu") &&
        std::ranges::none_of(files, is_regular_file)) {
      return Build{Kind::cpu_only, real_path(version_file).value_or(version_file)};
    }
    // conda-forge keeps the library in a package of its own.
    const std::string root = place.empty() ? prefix_ : path_above(place, 4);
    if (!root.empty()) files.push_back(join_path(root, "lib/libtorch_cuda.so"));
    auto build = first_build(place, files);
    const int cuda = parse_cuda(python_setting(version, "cuda"));
    if (build && cuda != 0) build->cuda = cuda;
    return build;
  }

  std::optional<Build> tensorflow() {
    const std::string place = place_of("tensorflow");
    if (place.empty()) return std::nullopt;
    const std::string info = read_file(place + "/python/platform/build_info.py").value_or("");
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
    Strings files = entries_starting(place, "xla_cuda");
    for (auto& file : files) file += "/xla_cuda_plugin.so";
    return first_build(place, files);
  }

  [[nodiscard]] std::optional<Build> cupy() const {
    const std::string place = place_of("cupy");
    if (place.empty()) return std::nullopt;
    constexpr std::string_view wheel = "cupy_cuda";
    const Strings records = entries_starting(path_above(place, 1), wheel);
    const std::string_view major =
        records.empty() ? "" : base_name(records[0]).substr(wheel.size(), 2);
    return compiler_of(place, parse_cuda(major) / 1000);
  }

  [[nodiscard]] std::optional<Build> openmm() const {
    const std::string plugin = join_path(prefix_, "lib/plugins/libOpenMMCUDA.so");
    if (prefix_.empty() || !is_regular_file(plugin)) return std::nullopt;
    Build build = compiler_of(plugin, 0);
    if (build.kind == Kind::compiler) build.kind = Kind::ptx_compiler;
    return build;
  }

  // ptxas says its release only when it is run, so the text is sought in the file.
  [[nodiscard]] std::optional<Build> triton() const {
    constexpr std::string_view marker = "Cuda compilation tools, release ";
    const std::string place = place_of("triton");
    if (place.empty()) return std::nullopt;
    const Strings bundled = entries_starting(place + "/backends/nvidia/bin", "ptxas");
    const std::string path =
        variables_.find("TRITON_PTXAS_PATH").value_or(bundled.size() == 1 ? bundled[0] : "");
    const std::string bytes = read_file(path, kLargestAssembler).value_or("");
    const size_t at = bytes.find(marker);
    if (at == std::string::npos) return Build{Kind::opaque, place};
    return Build{.kind = Kind::assembler,
                 .source = real_path(path).value_or(path),
                 .cuda = parse_cuda(std::string_view(bytes).substr(at + marker.size(), 8))};
  }

 private:
  std::optional<Build> first_build(const std::string& place, const Strings& files) {
    for (const auto& file : files) {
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

Strings imported_names(std::string_view source) {
  Strings names;
  for (const auto& line : split(plain_script(source), "\n;")) {
    const std::string_view code = trim(std::string_view(line).substr(0, line.find('#')));
    const bool is_list = code.starts_with("import ");
    if (!is_list && !code.starts_with("from ")) continue;
    for (const auto& item : split(code.substr(code.find(' ')), ",")) {
      const std::string_view name = trim(item);
      add_once(names, std::string(name.substr(0, name.find_first_of(". "))));
      if (!is_list) break;
    }
  }
  return names;
}

std::vector<Package> gpu_packages(const std::string& prefix, const Environment& variables,
                                  const Strings& imported, Libraries& libraries) {
  Finder finder(prefix, variables, libraries);
  std::vector<Package> packages;
  const auto add = [&](const char* name, std::optional<Build> build) {
    if (build) packages.push_back({name, *std::move(build)});
  };
  add("torch", finder.torch());
  add("tensorflow", finder.tensorflow());
  add("jax", finder.jax());
  add("cupy", finder.cupy());
  add("openmm", finder.openmm());
  // Triton comes with every PyTorch wheel, and few jobs use it.
  if (has(imported, "triton")) add("triton", finder.triton());
  for (const char* name : {"pycuda", "pyopencl", "numba_cuda", "cudf", "warp", "paddle", "mxnet"}) {
    const std::string place = finder.place_of(name);
    if (!place.empty()) add(name, Build{Kind::opaque, place});
  }
  return packages;
}

std::optional<Build> conda_toolkit(const std::string& prefix) {
  for (const auto& path : entries_starting(join_path(prefix, "conda-meta"), "cuda")) {
    for (const std::string_view package : {"cudatoolkit-", "cuda-version-"}) {
      if (!base_name(path).starts_with(package)) continue;
      const int cuda = parse_cuda(base_name(path).substr(package.size()));
      if (cuda != 0) return Build{.kind = Kind::opaque, .source = path, .cuda = cuda};
    }
  }
  return std::nullopt;
}

}  // namespace stagehand
