#include "gpu/job_check.hpp"

#include <algorithm>

#include "gpu/finding.hpp"
#include "gpu/models/toolkits.hpp"
#include "gpu/node/allocation.hpp"
#include "gpu/software/survey.hpp"
#include "slurm/hostlist.hpp"
#include "slurm/slurm_command.hpp"
#include "slurm/slurm_files.hpp"
#include "sys/units.hpp"

namespace stagehand {
namespace {

// With this variable, ROCm runs code that was built for another chip.
bool is_disguised(Arch chip, const Environment& environment) {
  return chip.kind == Arch::Kind::amd && !environment.get("HSA_OVERRIDE_GFX_VERSION").empty();
}

bool is_srun_step(const GpuJob& job) {
  return !job.is_batch && !job.environment.get("SLURM_STEP_GPUS").empty();
}

// Under pyxis, the command is one of the image's.
Strings whole_command(const GpuJob& job) {
  Strings words;
  for (const auto& name : job.environment.names()) {
    for (const char* option : {"image", "mounts", "workdir", "name"}) {
      if (lower(name).ends_with(text("pyxis_container_{}", option)))
        words.push_back(text("--container-{}={}", option, job.environment.get(name)));
    }
  }
  if (!words.empty()) words.insert(words.begin(), "srun");
  words.insert(words.end(), job.arguments.begin(), job.arguments.end());
  return words;
}

// A job that takes whole nodes gets their GPUs unasked.
bool has_asked_for_no_gpu(const GpuJob& job) {
  const std::string id = job.environment.get("SLURM_JOB_ID");
  if (id.empty() || !job.archs.empty() || job.memory > 0) return false;
  const auto rows = ask_queue({"tres-per-node", "tres-per-job", "tres-per-task", "tres-per-socket"},
                              {"--jobs=" + id}, job.environment);
  return rows && !rows->empty() && std::ranges::all_of(*rows, [](const QueueRow& row) {
           return std::ranges::none_of(row, [](const auto& column) {
             return holds_any(column.second, {"gpu", "shard", "mps"});
           });
         });
}

Software software_of(const GpuJob& job) {
  Software software = within_limit([&] {
                        return survey_command(whole_command(job), job.environment, job.directory);
                      }).value_or(Software{});
  // The script that started this step has answered for what surrounds it, and knew more: its
  // "srun hostname" does not run the active environment.
  if (is_srun_step(job) && job.environment.find("SLURM_JOB_GPUS") && job.archs.empty()) {
    std::erase_if(software.uses, [](const Use& use) {
      return use.evidence != Evidence::program || use.is_cpu_only();
    });
  }
  return software;
}

class Checker {
 public:
  Checker(const GpuJob& job, Software software, Driver driver)
      : job_(job),
        software_(std::move(software)),
        driver_(std::move(driver)),
        files_{read_slurm_file(slurm_conf_path(job.environment)),
               read_slurm_file(beside_slurm_conf(job.environment, "gres.conf"))},
        node_(configured_node(files_, node_name(job.environment), job.settings)) {}

  GpuReport check(const Allocation& allocation, GpuCheck level) {
    may_refuse_ = level == GpuCheck::fail;
    for (const auto& gpu : allocated_gpus(allocation, driver_, node_)) {
      check_software(gpu);
      check_memory(gpu);
    }
    return report_;
  }

  // A program may bring a later driver of its own, so only the GPU counts here.
  [[nodiscard]] Strings check_build(const Allocation& allocation, const Build& build,
                                    const Environment& environment) const {
    Strings messages;
    for (const auto& gpu : allocated_gpus(allocation, driver_, node_)) {
      const auto chip = gpu.arch();
      if (!chip || is_disguised(*chip, environment)) continue;
      for (const auto& finding : assess({{{.builds = {build}}}}, {*chip}).findings) {
        if (finding.kind == Finding::Kind::wrong_gpu)
          messages.push_back(describe(finding, gpu, {*chip}));
      }
    }
    return messages;
  }

 private:
  [[nodiscard]] std::string describe(const Finding& finding, const GpuModel& gpu,
                                     const GpuTarget& target) const {
    return describe_finding(finding,
                            {text("this job's GPU, {} ({}),", gpu.name, target.chip.name()), target,
                             job_.archs, types_that_run(finding.build)});
  }

  void check_software(const GpuModel& gpu) {
    const auto chip = gpu.arch();
    if (!chip || is_disguised(*chip, job_.environment)) return;
    const int cuda =
        driver_.cuda != 0 ? static_cast<int>(driver_.cuda) : cuda_of_driver(driver_.version);
    for (const auto& finding : assess(software_, {*chip, cuda}, job_.archs).findings) {
      // Nodes with like GPUs may have unlike drivers.
      const bool is_said = finding.kind != Finding::Kind::old_driver && earlier_node_has(gpu);
      add(describe(finding, gpu, {*chip, cuda}), finding.is_fatal(), is_said);
    }
  }

  void check_memory(const GpuModel& gpu) {
    // Cards report less than their nominal size: an L4 of 24 GB has 22.5 GiB.
    const uint64_t most = most_memory(gpu);
    if (most == 0 || most + most / 8 >= job_.memory) return;
    add(text("this job's GPU, {}, has less memory than --gpu-mem asks for ({}); ask for another "
             "GPU, or lower --gpu-mem",
             gpu.name, format_size(job_.memory)),
        true, earlier_node_has(gpu));
  }

  // A name gives only the least that a card has, and many are also sold with twice that. The job
  // may have any of the node's cards or MIG instances of this chip. 0 if it cannot be told.
  [[nodiscard]] uint64_t most_memory(const GpuModel& gpu) const {
    std::vector<uint64_t> sizes;
    for (const auto& one : driver_.gpus) {
      if (one.model.candidates == gpu.candidates) sizes.push_back(one.model.memory);
    }
    const bool by_driver = !sizes.empty();
    for (const auto& one : node_.gpus) {
      if (!by_driver && one.model.candidates == gpu.candidates)
        sizes.push_back(2 * one.model.memory);
    }
    return sizes.empty() || std::ranges::min(sizes) == 0 ? 0 : std::ranges::max(sizes);
  }

  // A refusal is explained on every node, since each one's tasks fail.
  void add(std::string message, bool is_fatal, bool is_said_elsewhere) {
    const bool refuses = is_fatal && may_refuse_;
    report_.refuse = report_.refuse || refuses;
    if (refuses || !is_said_elsewhere) add_once(report_.messages, std::move(message));
  }

  // Of a step's nodes that have one kind of GPU, the first speaks for all.
  [[nodiscard]] bool earlier_node_has(const GpuModel& gpu) const {
    constexpr size_t most_compared = 64;
    if (!is_srun_step(job_)) return false;
    const Strings nodes = expand_hostlist(job_.environment.get("SLURM_STEP_NODELIST"));
    const auto own = std::ranges::find(nodes, node_name(job_.environment));
    if (own == nodes.end()) return false;
    const auto is_alike = [&](const ConfiguredGpu& other) {
      return other.model.candidates == gpu.candidates;
    };
    const auto end = nodes.begin() + std::min<ptrdiff_t>(own - nodes.begin(), most_compared);
    return std::any_of(nodes.begin(), end, [&](const std::string& name) {
      const ConfiguredNode other = configured_node(files_, name, job_.settings);
      return !other.gpus.empty() && std::ranges::all_of(other.gpus, is_alike);
    });
  }

  [[nodiscard]] Strings types_that_run(const Build& build) const {
    const Software alone{.uses = {Use{.builds = {build}}}};
    Strings types = configured_types(files_);
    std::erase_if(types, [&](const std::string& type) {
      const auto chip = model_of_type(type, job_.settings).arch();
      return !chip || assess(alone, {*chip}).verdict != Verdict::ok;
    });
    return types;
  }

  GpuJob job_;
  Software software_;
  Driver driver_;
  SlurmFiles files_;
  ConfiguredNode node_;
  bool may_refuse_ = false;
  GpuReport report_;
};

}  // namespace

GpuReport check_gpu_job(const GpuJob& job, const AskDriver& ask_driver) {
  const GpuCheck level = job.level.value_or(job.settings.check);
  const Allocation allocation = allocation_of(job.environment, job.is_batch);
  if (level == GpuCheck::off || allocation.granted.empty()) return {};
  Software software = software_of(job);
  // Waking the driver can take seconds.
  if (software.uses.empty() && job.archs.empty() && job.memory == 0) return {};
  GpuReport report =
      Checker(job, std::move(software), ask_driver().value_or(Driver{})).check(allocation, level);
  if (report.refuse && has_asked_for_no_gpu(job)) report.refuse = false;
  return report;
}

BuildCheck check_of_builds(const GpuJob& job, const AskDriver& ask_driver) {
  return [=, checker = std::optional<Checker>()](const Build& build,
                                                 const Environment& environment) mutable {
    if (!checker) checker.emplace(job, Software{}, ask_driver().value_or(Driver{}));
    return checker->check_build(allocation_of(job.environment, job.is_batch), build, environment);
  };
}

}  // namespace stagehand
