#include "job/receipt/gpu_watch.hpp"

#include <algorithm>

#include "gpu/loaded_libraries.hpp"
#include "job/receipt/budget.hpp"
#include "sys/fields.hpp"
#include "sys/messages.hpp"

namespace stagehand {
namespace {

// A program that uses a GPU takes more than this there. The driver's own share is in the first
// sample.
constexpr uint64_t kLeastContext = 32 * kMebibyte;
constexpr uint64_t kMostOfTheDriver = 1200 * kMebibyte;

}  // namespace

void GpuTally::add(const std::vector<DriverGpu>& gpus, Clock::duration time) {
  for (size_t i = 0; i < gpus.size(); ++i) {
    if (i == sums_.size()) sums_.push_back({gpus[i].memory_used});
    Sums& sums = sums_[i];
    sums.most_memory = std::max(sums.most_memory, gpus[i].memory_used);
    if (gpus[i].busy < 0) continue;
    sums.measured += time;
    sums.busy += time * gpus[i].busy / 100;
  }
  const bool is_idle =
      std::ranges::all_of(gpus, [](const DriverGpu& gpu) { return gpu.busy == 0; });
  idle_ = is_idle && !gpus.empty() ? idle_ + time : 0s;
}

std::vector<GpuUse> GpuTally::uses(Clock::duration run) const {
  std::vector<GpuUse> uses;
  for (const Sums& sums : sums_) {
    GpuUse& use = uses.emplace_back(GpuUse{sums.most_memory});
    if (sums.measured == 0s) continue;
    use.busy = (sums.busy * 100 + sums.measured / 2) / sums.measured;
    use.was_used =
        run - sums.measured > std::max<Clock::duration>(3s, run / 50) || sums.busy > 0s ||
        sums.most_memory >= std::min(sums.first_memory + kLeastContext, kMostOfTheDriver);
  }
  return uses;
}

GpuWatch::GpuWatch(const GpuJob& job, std::optional<Seconds> idle_warning)
    : allocation_(allocation_of(job.environment, job.is_batch)),
      idle_warning_(idle_warning),
      judges_libraries_(job.level.value_or(job.settings.check) != GpuCheck::off),
      driver_([](const std::string& /*any*/) { return poll_nvml().value_or(""); }),
      libraries_([loaded = LoadedLibraries(job)](const std::string& question) mutable {
        const Fields asked = Fields::decode(question, "").value_or(Fields{});
        Fields warnings;
        for (const auto& process : asked.all("process"))
          warnings.add_all(
              "warning",
              loaded.check(static_cast<pid_t>(to_integer(process).value_or(0)), asked.get("said")));
        if (asked.find("failed"))
          warnings.add_all("warning", loaded.check_jit_cache(asked.get("said")));
        return warnings.encode();
      }) {}

void GpuWatch::sample_driver() {
  const auto now = Clock::now();
  if (const auto answer = driver_.answer()) {
    const auto driver = decode_driver(*answer);
    if (!driver && !cost_of_waking_) return driver_.stop();
    cost_of_waking_ = cost_of_waking_.value_or(driver_.processor_time());
    // A job that was suspended has not been idle meanwhile.
    if (driver)
      tally_.add(own_gpus(allocation_, *driver),
                 std::min<Clock::duration>(now - last_sample_, 30s));
    last_sample_ = now;
  }
  if (is_within_share(driver_.processor_time() - cost_of_waking_.value_or(0s), now - start_,
                      kShareForGpus))
    driver_.ask("");
  if (idle_warning_ && tally_.idle() >= *idle_warning_) {
    warn_aside(
        text("{} been idle for {}; if the job is stuck, or has no more work for a GPU, cancel it",
             allocation_.granted.size() == 1 ? "this job's GPU has"
                                             : "all of this job's GPUs on this node have",
             format_time(*std::exchange(idle_warning_, std::nullopt))));
  }
}

// The job's output may be on a file server that hangs.
void GpuWatch::warn_aside(std::string message) {
  warnings_.emplace_back([message = std::move(message)] { warn(message); });
}

void GpuWatch::warn_of_libraries(Milliseconds patience) {
  const auto answer = Fields::decode(libraries_.answer(patience).value_or(""), "");
  for (const auto& warning : answer.value_or(Fields{}).all("warning")) warn_aside(warning);
}

void GpuWatch::sample(const std::map<pid_t, ProcessUse>& processes, const std::string& said) {
  if (allocation_.granted.empty()) return;
  sample_driver();
  warn_of_libraries(0ms);
  Fields changed;
  std::set<uint64_t> sizes;
  for (const auto& [process, use] : processes) {
    if (!judged_.contains(use.code) && sizes.insert(use.code).second)
      changed.add_number("process", process);
  }
  if (judges_libraries_ && !sizes.empty() && libraries_.ask(changed.add("said", said).encode()))
    judged_.merge(sizes);
}

std::vector<GpuUse> GpuWatch::finish(bool has_failed, const std::string& said) {
  const auto run = Clock::now() - start_;
  driver_.stop();
  warn_of_libraries(500ms);
  // A job dies at its first call into such a library, which may be before the next sample.
  if (has_failed && judges_libraries_ && !allocation_.granted.empty() &&
      libraries_.ask(Fields().add("failed", "").add("said", said).encode()))
    warn_of_libraries(1s);
  libraries_.stop();
  return tally_.uses(run);
}

}  // namespace stagehand
