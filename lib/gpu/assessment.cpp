#include "gpu/assessment.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "gpu/models/toolkits.hpp"

namespace stagehand {
namespace {

using Kind = Build::Kind;

struct Share {
  int64_t containers = 0;
  int64_t bytes = 0;

  void add(const Kernels& kernels) {
    containers += kernels.containers;
    bytes += kernels.bytes;
  }
  [[nodiscard]] bool reaches(int percent, const Share& whole) const {
    return containers * 100 >= whole.containers * percent ||
           (bytes > 0 && bytes * 100 >= whole.bytes * percent);
  }
};

// Some kernels exist for one GPU alone, so a few that run, or that do not, decide nothing.
Verdict judge_kernels(const Build& build, Arch chip) {
  constexpr int most = 50;
  constexpr int a_few = 5;
  Share whole;
  Share native;
  Share runnable;
  for (const auto& kernels : build.kernels) {
    const Verdict verdict = judge(kernels.code, chip);
    whole.add(kernels);
    if (verdict == Verdict::ok) native.add(kernels);
    if (verdict != Verdict::mismatch) runnable.add(kernels);
  }
  const bool by_vendor = build.kind == Kind::vendor_code;
  if (native.containers > 0 && (by_vendor || native.reaches(most, whole))) return Verdict::ok;
  const auto is_unknown = [&](const Kernels& kernels) {
    return judge(kernels.code, chip) == Verdict::unknown;
  };
  if (native.reaches(a_few, whole) || std::ranges::any_of(build.kernels, is_unknown)) {
    return Verdict::unknown;
  }
  const bool runs = by_vendor ? runnable.containers > 0 : runnable.reaches(a_few, whole);
  return runs ? Verdict::jit : Verdict::mismatch;
}

Verdict judge_release(const Build& build, Arch chip) {
  std::vector<Arch> code = targets_of(build.cuda);
  if (code.empty() || chip.kind == Arch::Kind::amd) return Verdict::unknown;
  const Arch highest = code.back();
  if (build.kind == Kind::toolkit) {
    code.push_back({Arch::Kind::ptx, highest.number});
    const Verdict verdict = judge(code, chip);
    // That a release can build for the GPU does not say that anyone did.
    return verdict == Verdict::ok ? Verdict::unknown : verdict;
  }
  if (chip.number > newest_known_arch()) return Verdict::unknown;
  if (chip.number < code[0].number) return Verdict::mismatch;
  if (chip.number <= highest.number) return Verdict::ok;
  return Verdict::jit;
}

// PTX needs a driver that knows its very release. Cubins need less.
int needed_cuda(const Build& build, Verdict verdict, Arch chip) {
  if (chip.kind == Arch::Kind::amd || build.kind == Kind::opaque) return 0;
  int needed = driver_for(build.cuda) == 0 ? 0 : oldest_compatible(build.cuda);
  if (build.kind == Kind::ptx_compiler ||
      (build.kind == Kind::compiler && verdict == Verdict::jit)) {
    return needed == 0 ? 0 : build.cuda;
  }
  if (verdict != Verdict::jit) return needed;
  std::set<int> releases;
  for (const auto& kernels : build.kernels) {
    if (judge(kernels.code, chip) == Verdict::jit) releases.insert(cuda_of_isa(kernels.ptx_isa));
  }
  return releases.empty() ? needed : std::max(needed, *releases.begin());
}

Assessment assess_build(const Build& build, const GpuTarget& target) {
  if (build.kind == Kind::opaque) return {};
  if (build.kind == Kind::gpu_hidden)
    return {Verdict::mismatch, {{Finding::Kind::gpu_hidden, build}}};
  if (build.kind == Kind::cpu_only) return {Verdict::mismatch, {{Finding::Kind::cpu_only, build}}};
  const Verdict verdict =
      build.kernels.empty() ? judge_release(build, target.chip) : judge_kernels(build, target.chip);
  if (verdict == Verdict::mismatch) return {verdict, {{Finding::Kind::wrong_gpu, build}}};
  // Many things set a GPU's mode, and the job's variables are only one.
  if (!build.mode.empty())
    return {Verdict::mismatch, {{Finding::Kind::wrong_mode, build, 0, Certainty::likely}}};
  const int needed = needed_cuda(build, verdict, target.chip);
  if (target.driver_cuda != 0 && target.driver_cuda < needed) {
    return {Verdict::mismatch, {{Finding::Kind::old_driver, build, needed}}};
  }
  if (verdict == Verdict::jit) return {verdict, {{Finding::Kind::jit_only, build}}};
  return {verdict};
}

int severity(Verdict verdict) {
  if (verdict == Verdict::unknown) return 0;
  return verdict == Verdict::ok ? 1 : verdict == Verdict::jit ? 2 : 3;
}

// A program and its libraries fail for one cause, so the first of the worst speaks for them.
Assessment assess_use(const Use& use, const GpuTarget& target) {
  Assessment worst;
  for (const auto& build : use.builds) {
    Assessment one = assess_build(build, target);
    if (severity(one.verdict) > severity(worst.verdict)) worst = std::move(one);
  }
  for (auto& finding : worst.findings) {
    finding.certainty = std::max(finding.certainty, use.certainty);
    finding.evidence = use.evidence;
  }
  return worst;
}

bool is_better_choice(Verdict verdict, Verdict than) {
  return than != Verdict::ok && (verdict == Verdict::ok || severity(verdict) < severity(than));
}

// Beside software that does use the GPU, a CPU-only PyTorch or container is no mistake.
std::vector<Use> uses_of(const Software& software, Evidence evidence) {
  std::vector<Use> uses;
  for (const auto& use : software.uses) {
    if (use.evidence == evidence && !use.builds.empty()) uses.push_back(use);
  }
  if (!std::ranges::all_of(uses, &Use::is_cpu_only))
    std::erase_if(uses, std::mem_fn(&Use::is_cpu_only));
  return uses;
}

Assessment assess_uses(const std::vector<Use>& uses, const GpuTarget& target) {
  std::vector<Assessment> needed;
  std::map<int64_t, size_t> choices;
  for (const auto& use : uses) {
    Assessment one = assess_use(use, target);
    if (use.group == 0 || choices.emplace(use.group, needed.size()).second) {
      needed.push_back(std::move(one));
    } else if (Assessment& best = needed[choices[use.group]];
               is_better_choice(one.verdict, best.verdict)) {
      best = std::move(one);
    }
  }
  Assessment all;
  for (const auto& one : needed) {
    if (severity(one.verdict) > severity(all.verdict)) all.verdict = one.verdict;
    for (const auto& finding : one.findings) {
      const auto same = std::ranges::find(all.findings, finding.build.source,
                                          [](const Finding& known) { return known.build.source; });
      if (same != all.findings.end())
        same->certainty = std::min(same->certainty, finding.certainty);
      if (same == all.findings.end()) all.findings.push_back(finding);
    }
  }
  return all;
}

bool can_build_any(int cuda, const std::vector<Arch>& declared) {
  // Within a major number, older cubins run: CUDA 11.0 serves sm_86. A soname gives no minor
  // number, and the 11 and 12 series each gained a major number of GPU late in life.
  const bool is_whole_series = cuda == 11000 || cuda == 12000;
  const std::vector<Arch> targets = targets_of(is_whole_series ? cuda + 80 : cuda);
  return targets.empty() || std::ranges::any_of(declared, [&](Arch arch) {
           return arch.kind == Arch::Kind::amd || arch.number / 10 <= targets.back().number / 10;
         });
}

std::optional<Finding> contradiction(const Software& software, const std::vector<Arch>& declared) {
  const std::vector<Build> builds = leading_builds(software);
  const auto is_possible = [&](const Build& build) { return can_build_any(build.cuda, declared); };
  if (declared.empty() || builds.empty() || std::ranges::any_of(builds, is_possible)) {
    return std::nullopt;
  }
  return Finding{Finding::Kind::old_cuda, builds[0]};
}

bool rests_on_a_name(const Finding& finding) { return finding.evidence == Evidence::module; }

Assessment assess_found(const Software& software, const GpuTarget& target) {
  for (const auto evidence : {Evidence::program, Evidence::environment, Evidence::module}) {
    const std::vector<Use> uses = uses_of(software, evidence);
    // Weaker evidence is not about software that was found but cannot be judged.
    if (!uses.empty()) return assess_uses(uses, target);
  }
  return {};
}

std::vector<Arch> those_with_verdict(const Software& software, const std::set<Arch>& code,
                                     Verdict wanted) {
  std::vector<Arch> kept;
  for (const Arch arch : code) {
    const bool is_ptx = arch.kind == Arch::Kind::ptx;
    if (is_ptx != (wanted == Verdict::jit)) continue;
    if (arch.suffix != 0 && code.contains({arch.kind, arch.number})) continue;
    const Arch chip{is_ptx ? Arch::Kind::cubin : arch.kind, arch.number};
    if (assess_found(software, {chip}).verdict == wanted) kept.push_back(arch);
  }
  return kept;
}

}  // namespace

bool Finding::is_fatal() const {
  return kind != Kind::jit_only && kind != Kind::old_cuda && certainty == Certainty::certain;
}

Assessment assess(const Software& software, const GpuTarget& target,
                  const std::vector<Arch>& declared) {
  const GpuTarget seen{target.chip, software.brings_driver ? 0 : target.driver_cuda};
  Assessment found = assess_found(software, seen);
  if (!std::ranges::all_of(found.findings, rests_on_a_name)) {
    // What the user has declared is certain.
    if (found.verdict == Verdict::mismatch && judge(declared, target.chip) == Verdict::mismatch)
      found.findings[0].certainty = Certainty::certain;
    return found;
  }
  if (found.verdict != Verdict::ok && !declared.empty()) {
    Assessment claimed = assess_build({Kind::code, "--gpu-arch", {{declared}}}, seen);
    if (claimed.verdict == Verdict::mismatch || found.findings.empty()) found = std::move(claimed);
    if (found.verdict == Verdict::mismatch) return found;
  }
  if (auto finding = contradiction(software, declared)) found.findings = {*std::move(finding)};
  return found;
}

std::vector<Build> leading_builds(const Software& software) {
  std::vector<Build> builds;
  for (const auto evidence : {Evidence::program, Evidence::environment, Evidence::module}) {
    for (const auto& use : uses_of(software, evidence)) {
      for (const auto& build : use.builds) {
        if (std::ranges::find(builds, build) == builds.end()) builds.push_back(build);
      }
    }
    if (!builds.empty()) break;
  }
  return builds;
}

Result<std::vector<Arch>> required_archs(const Software& software) {
  const std::vector<Build> builds = leading_builds(software);
  if (builds.empty()) return fail("no GPU code was found");
  if (builds[0].kind == Kind::cpu_only) return fail("PyTorch is CPU-only ({})", builds[0].source);
  if (builds[0].kind == Kind::gpu_hidden)
    return fail("the container {} is not given the GPU", builds[0].source);
  std::set<Arch> code;
  for (const auto& build : builds) {
    const std::vector<Arch> some = build.kernels.empty() ? targets_of(build.cuda) : build.code();
    code.insert(some.begin(), some.end());
  }
  for (const Verdict wanted : {Verdict::ok, Verdict::jit}) {
    std::vector<Arch> kept = those_with_verdict(software, code, wanted);
    if (!kept.empty()) return kept;
  }
  return fail("cannot tell which GPUs run {}{}", builds[0].source,
              builds.size() > 1 ? " and the rest of the software" : "");
}

}  // namespace stagehand
