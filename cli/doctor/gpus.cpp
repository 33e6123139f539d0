// Whether Slurm's names for the GPUs tell what they are.
#include <map>

#include "cli/doctor/examination.hpp"

namespace stagehand::cli {
namespace {

std::string fix_for(const std::string& type) {
  if (type.empty()) {
    return "give them a Type in gres.conf and slurm.conf, or their nodes a feature such as a100, "
           "or describe a feature of theirs in gpu.types";
  }
  return text(
      "describe them in stagehand.yaml: gpu: {{types: {{{}: {{arch: ARCH, memory: SIZE}}}}}}",
      type);
}

void report_on(const std::string& type, const GpuModel& model, const Strings& nodes,
               Report& report) {
  const std::string gpus =
      text("the GPUs {} on {}", type.empty() ? "with no type" : "of type " + excerpt(type),
           some_of(nodes));
  if (model.arch())
    return report.note(text("the memory of {} is not known, which --gpu-mem needs", gpus),
                       fix_for(type));
  Strings chips;
  for (const Arch chip : model.candidates) chips.push_back(chip.name());
  report.finding(
      text("{} cannot be identified{}, so --gpu-arch cannot tell whether they suit a job", gpus,
           chips.empty() ? "" : text(" (they may be {})", join(chips, " or "))),
      fix_for(type));
}

}  // namespace

void check_gpus(const Site& site, Report& report) {
  if (!site.cluster) return;
  std::map<std::pair<std::string, std::vector<Arch>>, std::pair<GpuModel, Strings>> doubts;
  for (const auto& [name, node] : site.cluster->nodes) {
    for (const auto& gres : node.gres) {
      const GpuModel model = gpu_model_of(node, gres, site.config.gpu);
      if (gres.name != "gpu" || (model.arch() && model.memory > 0)) continue;
      auto& doubt = doubts[{gres.type, model.candidates}];
      doubt.first = model;
      doubt.second.push_back(name);
    }
  }
  for (const auto& [kind, doubt] : doubts) report_on(kind.first, doubt.first, doubt.second, report);
}

}  // namespace stagehand::cli
