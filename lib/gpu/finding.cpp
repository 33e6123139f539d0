#include "gpu/finding.hpp"

#include "gpu/models/toolkits.hpp"

namespace stagehand {
namespace {

using Kind = Build::Kind;

std::string_view trouble_of(const Finding& finding, Arch chip) {
  if (finding.kind == Finding::Kind::jit_only) {
    return "has to compile PTX first (JIT), which is slow and fails for some libraries, to run";
  }
  const Build& build = finding.build;
  const Misfit misfit =
      misfit_of(build.kernels.empty() ? targets_of(build.cuda) : build.code(), chip);
  if (misfit == Misfit::gpu_too_old) return "is too old to run";
  if (misfit == Misfit::gpu_too_new) return "is too new to run";
  return misfit == Misfit::other_vendor ? "is of the wrong vendor to run" : "cannot run";
}

std::string in_brackets(std::string_view label, const std::string& value) {
  return value.empty() ? "" : text(" ({}{})", label, value);
}

std::string range_of(int cuda) {
  const std::vector<Arch> targets = targets_of(cuda);
  return targets.empty() ? "" : text(", for {} to {}", targets[0].name(), targets.back().name());
}

// PyTorch's cu126 wheels have code for sm_50 to sm_90, and its cu128 ones for later GPUs.
std::string wheel_for(const Build& build, Arch chip) {
  if (!holds_any(build.source, {"/torch/", "/libtorch"}) || chip.kind == Arch::Kind::amd ||
      chip.number < 50 || chip.number > 120)
    return "";
  return text(
      ", such as PyTorch's {0}: pip install torch --index-url https://download.pytorch.org/whl/{0}",
      chip.number <= 90 ? "cu126" : "cu128");
}

std::string better_gpus(const Build& build, const Strings& types) {
  Strings ways;
  if (const auto archs = required_archs({{{.builds = {build}}}});
      archs && build.source != "--gpu-arch") {
    ways.push_back("--gpu-arch=" + list_archs(*archs, ","));
  }
  if (!types.empty()) ways.push_back("GRES type " + join(types, " or "));
  return in_brackets("", join(ways, ", or "));
}

}  // namespace

std::string describe_build(const Build& build) {
  const std::string cuda = "CUDA " + cuda_name(build.cuda);
  switch (build.kind) {
    case Kind::code:
    case Kind::vendor_code:
      // A soname or a PTX version can leave the minor number open.
      if (build.cuda == 0) return "built for " + list_archs(build.code());
      return text("built for {} with {}", list_archs(build.code()),
                  build.cuda % 1000 == 0 ? text("CUDA {}", build.cuda / 1000) : cuda);
    case Kind::cpu_only:
      return "a CPU-only PyTorch";
    case Kind::gpu_hidden:
      return "run without --nv or --rocm";
    case Kind::compiler:
    case Kind::ptx_compiler:
      return text("compiled at run time by {}{}", cuda, range_of(build.cuda));
    case Kind::toolkit:
      return text("built with {}{}", cuda, range_of(build.cuda));
    case Kind::opaque:
      break;
  }
  return build.cuda == 0 ? "built for unknown GPUs" : "built with " + cuda;
}

std::string describe_finding(const Finding& finding, const Circumstances& circumstances) {
  const auto& [gpu, target, declared, better_types] = circumstances;
  const Build& build = finding.build;
  const std::string software = text("software {} ({})", describe_build(build), build.source);
  const std::string rebuild = text("use a build for {}{}", target.chip.name(),
                                   in_brackets("made with ", toolkits_for(target.chip))) +
                              wheel_for(build, target.chip);
  switch (finding.kind) {
    case Finding::Kind::cpu_only:
      return text("{} cannot be used by a CPU-only PyTorch ({}); ask for no GPU, or {}", gpu,
                  build.source, rebuild);
    case Finding::Kind::gpu_hidden:
      return text("{} is not given to the container {}; add {} after exec or run", gpu,
                  build.source, target.chip.kind == Arch::Kind::amd ? "--rocm" : "--nv");
    case Finding::Kind::wrong_mode:
      return text("{} may not run {}, which needs the mode {}; {}", gpu, software, build.mode,
                  build.mode == "sramecc-" ? "build it without that"
                  : build.mode == "xnack+" ? "set HSA_XNACK=1"
                                           : "unset HSA_XNACK");
    case Finding::Kind::old_driver:
      return text(
          "{} has a driver for CUDA {}, which is too old for {}; use a build made with CUDA {} or "
          "earlier, or a node with driver {} or later",
          gpu, cuda_name(target.driver_cuda), software, cuda_name(target.driver_cuda),
          driver_for(finding.needed_cuda));
    case Finding::Kind::old_cuda:
      return text(
          "{} gets {}, which is too old a CUDA for --gpu-arch={}; use {}, or correct --gpu-arch",
          gpu, software, list_archs(declared, ","),
          toolkits_for(declared[0]).empty() ? "a later CUDA" : toolkits_for(declared[0]));
    case Finding::Kind::wrong_gpu:
    case Finding::Kind::jit_only:
      break;
  }
  return text("{} {} {}; ask for a GPU that suits it{}, or {}", gpu,
              trouble_of(finding, target.chip), software, better_gpus(build, better_types),
              rebuild);
}

}  // namespace stagehand
