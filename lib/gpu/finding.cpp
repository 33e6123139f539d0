#include "gpu/finding.hpp"

#include "gpu/toolkits.hpp"

namespace stagehand {
namespace {

std::string_view trouble_of(const Build& build, Arch chip) {
  if (judge(build.code, chip) == Verdict::jit) {
    return "has to compile PTX first, which is slow and fails for some libraries, to run";
  }
  const Misfit misfit = misfit_of(build.code, chip);
  if (misfit == Misfit::gpu_too_old) return "is too old to run";
  if (misfit == Misfit::gpu_too_new) return "is too new to run";
  return misfit == Misfit::other_vendor ? "is of the wrong vendor to run" : "cannot run";
}

std::string in_brackets(std::string_view label, const std::string& value) {
  return value.empty() ? "" : text(" ({}{})", label, value);
}

}  // namespace

std::string describe_finding(const Build& build, std::string_view gpu_name, Arch chip,
                             const Strings& better_types) {
  Strings built_for;
  for (const auto& arch : build.code) built_for.push_back(arch.name());
  return text(
      "this job's GPU, {} ({}), {} software built for {} ({}); ask for a GPU that suits it{}, or "
      "use a build for {}{}",
      gpu_name, chip.name(), trouble_of(build, chip), join(built_for, ", "), build.source,
      in_brackets("GRES type ", join(better_types, " or ")), chip.name(),
      in_brackets("made with ", toolkits_for(chip)));
}

}  // namespace stagehand
