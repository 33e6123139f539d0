#include "gpu/job_check.hpp"

#include "config/locate.hpp"
#include "gpu/allocation.hpp"
#include "gpu/finding.hpp"

namespace stagehand {
namespace {

Strings types_that_run(const Build& build, const SlurmFiles& files, const GpuSettings& settings) {
  Strings types = configured_types(files);
  std::erase_if(types, [&](const std::string& type) {
    return judge(build.code, model_of_type(type, settings).arch()) != Verdict::ok;
  });
  return types;
}

// With this variable, ROCm runs code that was built for another chip.
bool is_disguised(Arch chip, const Environment& environment) {
  return chip.kind == Arch::Kind::amd && !environment.get("HSA_OVERRIDE_GFX_VERSION").empty();
}

}  // namespace

GpuReport check_gpu_job(const GpuJob& job, const AskDriver& ask_driver) {
  const GpuCheck check = job.plan.gpu_check.value_or(job.settings.check);
  const Allocation allocation = allocation_of(job.environment, job.is_batch);
  const Build build{"--gpu-arch", job.plan.gpu_archs};
  if (check == GpuCheck::off || allocation.granted.empty() || build.code.empty()) return {};

  const SlurmFiles files{read_slurm_file(slurm_conf_path(job.environment)),
                         read_slurm_file(beside_slurm_conf(job.environment, "gres.conf"))};
  const ConfiguredNode node = configured_node(files, node_name(job.environment), job.settings);
  GpuReport report;
  for (const auto& gpu : allocated_gpus(allocation, ask_driver().value_or(Driver{}), node)) {
    const auto chip = gpu.arch();
    if (!chip || is_disguised(*chip, job.environment)) continue;
    const Verdict verdict = judge(build.code, chip);
    if (verdict != Verdict::jit && verdict != Verdict::mismatch) continue;
    report.messages.push_back(
        describe_finding(build, gpu.name, *chip, types_that_run(build, files, job.settings)));
    if (verdict == Verdict::mismatch && check == GpuCheck::fail) report.refuse = true;
  }
  return report;
}

}  // namespace stagehand
