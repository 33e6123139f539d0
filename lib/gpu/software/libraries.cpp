#include "gpu/software/libraries.hpp"

#include <algorithm>
#include <set>

#include "gpu/binary/image.hpp"
#include "gpu/models/toolkits.hpp"
#include "script/files.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

using Kind = Build::Kind;

constexpr size_t kMostLibraries = 512;
constexpr uint64_t kLargestStub = 1536;

bool starts_with_any(std::string_view name, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](auto start) { return name.starts_with(start); });
}

bool is_vendors(std::string_view name) {
  return starts_with_any(
      name,
      {"libcublas",   "libcudnn",    "libcufft",     "libcufile",    "libcurand",  "libcusolver",
       "libcusparse", "libcutensor", "libcudss",     "libcupti",     "libnccl",    "libnpp",
       "libnvinfer",  "libnvjpeg",   "libnvshmem",   "libMIOpen",    "librccl",    "librocblas",
       "librocfft",   "librocrand",  "librocsolver", "librocsparse", "libhipblas", "libhipsparse"});
}

// These hold none of the job's kernels, and nearly every program needs some of them.
bool is_systems(std::string_view name) {
  return starts_with_any(name, {"ld-linux", "libc.so", "libm.so", "libdl.so", "librt.so",
                                "libpthread.so", "libgcc_s.so", "libstdc++.so", "libcuda.so",
                                "libcudart", "libnvidia-", "libamdhip64", "libhsa-", "libmkl_"});
}

// nvcc's link step adds an empty cubin for its default GPU, whatever the rest was built for.
bool is_stub(const Container& container) {
  const Arch only = container.code[0];
  return container.bytes <= kLargestStub && container.code.size() == 1 &&
         only.kind == Arch::Kind::cubin &&
         (only.number == 30 || only.number == 52 || only.number == 75);
}

int runtime_of(const Binary& binary) {
  for (const auto& name : binary.needed) {
    const size_t suffix = name.find(".so.");
    if (name.starts_with("libcudart") && suffix != std::string::npos) {
      return parse_cuda(name.substr(suffix + 4));
    }
  }
  return 0;
}

Strings with_origin(const Strings& directories, std::string_view origin) {
  Strings expanded;
  for (std::string directory : directories) {
    for (const std::string_view token : {"$ORIGIN", "${ORIGIN}"}) {
      if (directory.starts_with(token)) directory.replace(0, token.size(), origin);
    }
    if (directory.starts_with('/')) expanded.push_back(std::move(directory));
  }
  return expanded;
}

void append(Strings& list, const Strings& more) {
  for (const auto& one : more) add_once(list, one);
}

}  // namespace

std::optional<Build> build_of(const std::string& path, const Binary& binary) {
  Build build{is_vendors(base_name(path)) ? Kind::vendor_code : Kind::code, files::shown(path)};
  const auto is_in_first_mode = [&](const Container& one) {
    return one.mode == binary.containers[0].mode;
  };
  if (!binary.containers.empty() && std::ranges::all_of(binary.containers, is_in_first_mode))
    build.mode = binary.containers[0].mode;
  int lowest_isa = 0;
  for (const auto& container : binary.containers) {
    if (is_stub(container)) continue;
    auto kernels = std::ranges::find(build.kernels, container.code, &Kernels::code);
    if (kernels == build.kernels.end()) {
      kernels = build.kernels.insert(kernels, {container.code, 0, 0, container.ptx_isa});
    }
    ++kernels->containers;
    kernels->bytes += static_cast<int64_t>(container.bytes);
    kernels->ptx_isa = std::min(kernels->ptx_isa, container.ptx_isa);
    if (container.ptx_isa != 0 && (lowest_isa == 0 || container.ptx_isa < lowest_isa)) {
      lowest_isa = container.ptx_isa;
    }
  }
  const int runtime = runtime_of(binary);
  const int compiler = cuda_of_isa(lowest_isa);
  build.cuda = runtime == 0 || oldest_compatible(compiler) == runtime ? compiler : runtime;
  if (binary.understood && !build.kernels.empty()) return build;
  if (binary.understood && binary.containers.empty()) return std::nullopt;
  return Build{.kind = Kind::opaque, .source = path};
}

// The soname of NVRTC stays the same through a series, but its builtins carry the minor number.
std::optional<Build> find_compiler(const Strings& directories, int major) {
  constexpr std::string_view builtins = "libnvrtc-builtins.so.";
  for (const auto& directory : directories) {
    std::map<int, std::string> releases;
    for (const auto& path : files::entries_starting(directory, builtins)) {
      const std::string_view version = base_name(path).substr(builtins.size());
      const int cuda = version.find('.') == std::string_view::npos ? 0 : parse_cuda(version);
      if (cuda != 0 && (major == 0 || cuda / 1000 == major)) releases[cuda] = path;
    }
    if (releases.size() > 1) break;
    for (const auto& [cuda, path] : releases) {
      return Build{
          .kind = Kind::compiler, .source = files::real(path).value_or(path), .cuda = cuda};
    }
  }
  return std::nullopt;
}

const Libraries::File* Libraries::read(const std::string& path) {
  if (!files::is_file(path)) return nullptr;
  const std::string real = files::real(path).value_or(path);
  const auto [place, is_new] = files_.try_emplace(real);
  if (is_new) {
    if (auto binary = binary_at(real)) place->second = File{real, *std::move(binary)};
  }
  return place->second ? &*place->second : nullptr;
}

const Libraries::File* Libraries::find(const std::string& name, const Strings& directories) {
  for (const auto& directory : directories) {
    if (const File* file = read(join_path(directory, name))) return file;
  }
  return nullptr;
}

// In the loader's order. Only the usual system directories stand in for its cache.
std::vector<const Libraries::File*> Libraries::closure(const std::string& path,
                                                       const Strings& library_path) {
  const File* first = read(path);
  if (first == nullptr) return {};
  std::vector<const File*> found{first};
  std::vector<Strings> inherited{{}};  // the DT_RPATH of each one's loaders
  std::set<std::string> sought;
  for (size_t i = 0; i < found.size() && found.size() < kMostLibraries; ++i) {
    const Binary& binary = found[i]->binary;
    const Strings own = with_origin(binary.search_path, parent_path(found[i]->path));
    Strings rpath = binary.is_runpath ? Strings{} : own;
    append(rpath, inherited[i]);
    Strings directories = binary.is_runpath ? Strings{} : rpath;
    append(directories, library_path);
    append(directories, own);
    append(directories,
           {"/usr/lib64", "/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu", "/usr/lib"});
    Strings needed = binary.needed;
    // cuDNN 9 opens its parts by itself.
    if (has(needed, "libcudnn.so.9")) needed.emplace_back("libcudnn_ops.so.9");
    for (const auto& name : needed) {
      if (is_systems(name) || !sought.insert(name).second) continue;
      if (const File* file = find(name, directories)) {
        found.push_back(file);
        inherited.push_back(rpath);
      }
    }
  }
  return found;
}

std::optional<Build> Libraries::build_in(const std::string& path) {
  const File* file = read(path);
  return file == nullptr ? std::nullopt : build_of(file->path, file->binary);
}

// Programs link vendor libraries that they call only on GPUs that suit them (cuSPARSELt, NVSHMEM).
std::vector<Use> Libraries::uses_of(const std::string& path, const Strings& library_path) {
  Use own;
  std::vector<Use> vendors;
  const std::vector<const File*> found = closure(path, library_path);
  for (const File* file : found) {
    const std::string_view name = base_name(file->path);
    const bool is_compiler = name.starts_with("libnvrtc.so.");
    auto build = is_compiler ? find_compiler({std::string(parent_path(file->path))},
                                             parse_cuda(name.substr(name.find(".so.") + 4)) / 1000)
                             : build_of(file->path, file->binary);
    if (!build) continue;
    if (file != found[0] && (is_compiler || is_vendors(name))) {
      vendors.push_back({.certainty = Certainty::likely,
                         .group = group_named(found[0]->path),
                         .builds = {*std::move(build)}});
    } else {
      own.builds.push_back(*std::move(build));
    }
  }
  return own.builds.empty() ? vendors : std::vector{own};
}

}  // namespace stagehand
