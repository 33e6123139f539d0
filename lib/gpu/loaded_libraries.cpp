#include "gpu/loaded_libraries.hpp"

#include <algorithm>

#include "gpu/software/libraries.hpp"
#include "slurm/slurm_files.hpp"
#include "sys/dir.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

// One wrong build of a framework brings many libraries.
constexpr size_t kMostWarnings = 3;

// Frameworks load these on every GPU, and call them only on those that suit them.
bool is_optional(std::string_view name) {
  return holds_any(name, {"libcusparseLt", "libnvshmem", "libcudnn_engines", "libcufile"});
}

std::string remedy_for_cache(const std::string& path) {
  const std::string directory = lower(parent_path(path)) + "/";
  const bool is_cache =
      holds_any(directory, {"/torch_extensions/", "/torchinductor_", "/.triton/"}) ||
      (holds(directory, "/.cache/") && holds_any(directory, {"/jit/", "/cached_ops/"}));
  if (!is_cache || holds(directory, "-packages/")) return "";
  return text(
      "; it looks as if it was compiled during an earlier run, on another GPU, so delete {} to "
      "have it compiled again",
      parent_path(path));
}

}  // namespace

Strings LoadedLibraries::check(pid_t process, const std::string& said) {
  const std::string proc = text("/proc/{}", process);
  const Environment environment(split(read_file(proc + "/environ").value_or(""), {"\0", 1}));
  std::vector<Build> builds;
  for (const auto& line : split(read_file(proc + "/maps").value_or(""), "\n")) {
    const size_t start = line.find('/');
    if (start == std::string::npos || !holds(line.substr(0, start), "xp ")) continue;
    const Strings words = split(line.substr(0, start), " ");
    const std::string path = line.substr(start);
    if (words.size() < 5 || is_optional(base_name(path)) ||
        !judged_.insert(words[3] + " " + words[4]).second)
      continue;
    // The process may be in a container or a view, and may have ended by now.
    const auto binary =
        read_binary(is_directory(proc + "/root") ? text("{}/root{}", proc, path) : path);
    if (auto build = binary ? build_of(path, *binary) : std::nullopt)
      builds.push_back(std::move(*build));
  }
  return judge(std::move(builds), environment, said);
}

// PyTorch makes a lock file in an extension's directory each time that it loads it.
Strings LoadedLibraries::check_jit_cache(const std::string& said) {
  const std::string caches =
      environment_.find("XDG_CACHE_HOME").value_or(environment_.get("HOME") + "/.cache");
  const std::string top =
      environment_.find("TORCH_EXTENSIONS_DIR").value_or(caches + "/torch_extensions");
  std::vector<Build> builds;
  for (const char* below : {"/*/*.so", "/*/*/*.so"}) {
    for (const auto& path : matching_files(top + below)) {
      if (info_of(std::string(parent_path(path))).value_or(FileInfo{}).modified < start_) continue;
      const auto binary = read_binary(path);
      if (auto build = binary ? build_of(resolved_path(path), *binary) : std::nullopt)
        builds.push_back(std::move(*build));
    }
  }
  return judge(std::move(builds), environment_, said);
}

Strings LoadedLibraries::judge(std::vector<Build> builds, const Environment& environment,
                               const std::string& said) {
  std::ranges::stable_sort(builds, {}, &Build::kind);
  Strings warnings;
  for (const auto& build : builds) {
    for (const auto& warning : check_(build, environment)) {
      if (!holds(said, digest(warning)) && warned_.insert(warning).second &&
          warned_.size() <= kMostWarnings)
        warnings.push_back(warning + remedy_for_cache(build.source));
    }
  }
  return warnings;
}

}  // namespace stagehand
