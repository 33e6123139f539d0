#include "gpu/software/module_builds.hpp"

#include "gpu/models/toolkits.hpp"
#include "script/expansion.hpp"

namespace stagehand {

std::optional<Build> build_of_module(const std::string& name) {
  const std::string lowered = lower(name);
  if (!is_told(name)) return std::nullopt;
  for (size_t at = lowered.find("cuda"); at != std::string::npos;
       at = lowered.find("cuda", at + 1)) {
    // Not PyCUDA/2020.1, nor the toolchain fosscuda-2020b.
    if (at > 0 && !holds_any(lowered.substr(at - 1, 1), {"-", "_", "/", "."})) continue;
    std::string_view rest = std::string_view(lowered).substr(at + 4);
    for (const std::string_view filler : {"core", "toolkit", "-toolkit", "/", "-", "_"}) {
      if (rest.starts_with(filler)) rest.remove_prefix(filler.size());
    }
    const int cuda = rest.find('.') <= 2 ? parse_cuda(rest) : 0;
    if (driver_for(cuda) == 0) continue;
    return Build{.kind = Build::Kind::toolkit, .source = "module " + name, .cuda = cuda};
  }
  // EasyBuild names the toolchain in every version, and CUDA in those that have it.
  if (lowered.starts_with("pytorch/") &&
      holds_any(lowered, {"-foss-", "-intel-", "-gfbf-", "cpu"}) &&
      !holds_any(lowered, {"cuda", "rocm", "gpu"})) {
    return Build{Build::Kind::cpu_only, "module " + name};
  }
  return std::nullopt;
}

std::vector<Use> module_uses(const Environment& variables) {
  std::vector<Use> uses;
  for (const auto& name : split(variables.get("LOADEDMODULES"), ":")) {
    if (auto build = build_of_module(name)) {
      uses.insert(
          uses.begin(),
          {Evidence::module, Certainty::possible, group_named("modules"), {*std::move(build)}});
    }
  }
  return uses;
}

}  // namespace stagehand
