#include "gpu/node/allocation.hpp"

#include <algorithm>

namespace stagehand {
namespace {

using Models = std::vector<GpuModel>;

// The batch, extern and interactive steps have ids from here up, or their negatives.
constexpr int64_t kFirstSpecialStep = 0xfffffff0;

// Each keeps the least memory of its kind, since MIG instances of one card differ.
void add_kind(Models& kinds, const GpuModel& model) {
  for (auto& kind : kinds) {
    if (kind.name != model.name || kind.candidates != model.candidates) continue;
    kind.memory = std::min(kind.memory, model.memory);
    return;
  }
  kinds.push_back(model);
}

template <class Gpus>
Models kinds_of(const Gpus& gpus) {
  Models kinds;
  for (const auto& gpu : gpus) add_kind(kinds, gpu.model);
  return kinds;
}

// If all are of one chip, it does not matter which of them the job has.
Models if_alike(const Models& kinds) {
  if (kinds.empty()) return {};
  GpuModel common = kinds[0];
  for (const auto& kind : kinds) {
    if (kind.candidates != common.candidates) return {};
    if (&kind != kinds.data()) common.name += " or " + kind.name;
    common.memory = std::min(common.memory, kind.memory);
  }
  return {common};
}

Models by_uuid(const Strings& names, const Driver& driver) {
  Models kinds;
  for (const auto& name : names) {
    const auto found = std::ranges::find(driver.gpus, name, &DriverGpu::uuid);
    if (found == driver.gpus.end()) return {};
    add_kind(kinds, found->model);
  }
  return kinds;
}

std::vector<ConfiguredGpu> by_index(const Allocation& allocation, const ConfiguredNode& node) {
  std::vector<ConfiguredGpu> gpus;
  for (const auto& granted : allocation.granted) {
    const int64_t index = to_integer(granted).value_or(-1);
    if (!node.in_slurm_order || index < 0 || index >= std::ssize(node.gpus)) return {};
    gpus.push_back(node.gpus[index]);
  }
  return gpus;
}

// Slurm's index is not NVML's, but both know a GPU's device file.
Models by_device_number(const std::vector<ConfiguredGpu>& gpus, const Driver& driver) {
  Models kinds;
  for (const auto& gpu : gpus) {
    const auto found = std::ranges::find(driver.gpus, gpu.device_number, &DriverGpu::device_number);
    if (found == driver.gpus.end()) return {};
    add_kind(kinds, found->model);
  }
  return kinds;
}

Models by_driver(const Allocation& allocation, const Driver& driver, const ConfiguredNode& node) {
  // A device cgroup shows the job its own GPUs and no others.
  const bool sees_only_its_own = driver.gpus.size() == allocation.granted.size();
  for (const Models& kinds :
       {by_uuid(allocation.granted, driver), by_uuid(allocation.visible, driver),
        sees_only_its_own ? kinds_of(driver.gpus) : Models{},
        by_device_number(by_index(allocation, node), driver)}) {
    if (!kinds.empty()) return kinds;
  }
  return if_alike(kinds_of(driver.gpus));
}

Models by_configuration(const Allocation& allocation, const ConfiguredNode& node) {
  if (allocation.granted.size() == node.gpus.size()) return kinds_of(node.gpus);
  const Models kinds = kinds_of(by_index(allocation, node));
  return kinds.empty() ? if_alike(kinds_of(node.gpus)) : kinds;
}

bool is_amd(const ConfiguredGpu& gpu) {
  return gpu.model.arch().value_or(Arch{}).kind == Arch::Kind::amd;
}

}  // namespace

Allocation allocation_of(const Environment& environment, bool is_batch) {
  // A step inherits SLURM_JOB_GPUS from the batch script, which may be on another node. A batch
  // script inherits SLURM_STEP_GPUS if it was submitted from a step.
  const int64_t step = to_integer(environment.get("SLURM_STEP_ID")).value_or(-1);
  const bool is_step = !is_batch && step >= 0 && step < kFirstSpecialStep;
  return {split(environment.get(is_step ? "SLURM_STEP_GPUS" : "SLURM_JOB_GPUS"), ","),
          split(environment.get("CUDA_VISIBLE_DEVICES"), ",")};
}

Models allocated_gpus(const Allocation& allocation, const Driver& driver,
                      const ConfiguredNode& node) {
  if (allocation.granted.empty()) return {};
  // NVML does not see AMD's GPUs, so beside them its list need not hold the job's.
  const Models kinds =
      std::ranges::any_of(node.gpus, is_amd) ? Models{} : by_driver(allocation, driver, node);
  return kinds.empty() ? by_configuration(allocation, node) : kinds;
}

std::vector<DriverGpu> own_gpus(const Allocation& allocation, const Driver& driver) {
  std::vector<DriverGpu> gpus = driver.gpus;
  if (gpus.size() == allocation.granted.size()) return gpus;
  std::erase_if(gpus, [&](const DriverGpu& gpu) {
    return !has(allocation.granted, gpu.uuid) && !has(allocation.visible, gpu.uuid) &&
           !has(allocation.granted, std::to_string(gpu.device_number));
  });
  return gpus;
}

}  // namespace stagehand
