#include "job/receipt.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <numeric>

#include "job/held_notes.hpp"
#include "store/reservation.hpp"
#include "sys/file_system.hpp"
#include "sys/pause.hpp"
#include "sys/process_table.hpp"

namespace stagehand {

namespace {

constexpr const char* kTasksName = "tasks";

// With a quarter to spare, and rounded up as people would type it.
std::pair<uint64_t, std::string> to_ask_for(uint64_t used) {
  const uint64_t megabytes = (used + used / 4) / kMebibyte + 1;
  if (megabytes > 900)
    return {(megabytes + 1023) / 1024 * kGibibyte, text("{}G", (megabytes + 1023) / 1024)};
  return {(megabytes + 99) / 100 * 100 * kMebibyte, text("{}M", (megabytes + 99) / 100 * 100)};
}

uint64_t memory_asked(const Environment& environment) {
  const auto number = [&](const char* name) {
    return std::max<int64_t>(to_integer(environment.get(name)).value_or(0), 0);
  };
  return kMebibyte * (environment.find("SLURM_MEM_PER_NODE")
                          ? number("SLURM_MEM_PER_NODE")
                          : number("SLURM_MEM_PER_CPU") * number("SLURM_CPUS_ON_NODE"));
}

}  // namespace

std::string receipt_for(const Usage& usage) {
  std::string line = text("the job used {} of memory and {} of scratch", format_size(usage.memory),
                          format_size(usage.scratch));
  if (usage.gpu_memory) line += text(", and {} on a GPU", format_size(*usage.gpu_memory));
  if (usage.gpu_busy) line += text(" that was busy {}% of the time", *usage.gpu_busy);
  if (usage.ran_out)
    return line + text("; it was killed for lack of memory, so next time ask for --mem={} or more",
                       to_ask_for(std::max(usage.memory, usage.asked) * 8 / 5 - kMebibyte).second);
  const auto [enough, typed] = to_ask_for(std::max(usage.memory, usage.bound));
  if (!usage.is_typical || usage.asked < 2 * enough || usage.asked < enough + kGibibyte)
    return line;
  return line +
         text("; it asked for {}, so next time ask for --mem={}", format_size(usage.asked), typed);
}

void note_task(const Workspace& workspace, pid_t task) {
  const auto file =
      workspace.directory().open_file(kTasksName, O_WRONLY | O_CREAT | O_APPEND, 0600);
  if (file) best_effort(write_all(file->get(), text("{}\n", task), kTasksName));
}

UsageMeter::UsageMeter(const Job& job, const Supervisor& supervisor, const Environment& environment)
    : job_(job),
      supervisor_(supervisor),
      allocation_(allocation_of(environment, !environment.find("SLURM_STEP_GPUS"))),
      usage_{.asked = memory_asked(environment)},
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

// Each measure takes a hundredth of the time, at most.
void UsageMeter::run(const std::stop_token& stop) {
  const auto start = Clock::now();
  auto next_walk = start + 1s;
  auto next_gpu = start + 2s;
  best_effort(write_running_note(job_.workspace));
  for (Clock::duration between = 100ms;
       pause_for(stop, std::chrono::ceil<Milliseconds>(between));) {
    const auto now = Clock::now();
    measure_memory();
    between = std::max<Clock::duration>(100 * (Clock::now() - now),
                                        std::clamp<Clock::duration>((now - start) / 20, 100ms, 2s));
    if (now >= next_walk) {
      measure_scratch();
      next_walk = now + std::max<Clock::duration>(100 * last_walk_, 5 * between);
    }
    if (now >= next_gpu && !allocation_.granted.empty() && supervisor_.ending().began == 0) {
      measure_gpus();
      next_gpu = now + std::max<Clock::duration>(100 * (Clock::now() - now), 5s);
    }
  }
}

void UsageMeter::measure_memory() {
  const std::string list = job_.workspace.directory().read(kTasksName).value_or("");
  const size_t whole = list.rfind('\n') + 1;
  for (const auto& task :
       split(list.substr(std::min(tasks_read_, whole), whole - std::min(tasks_read_, whole)), "\n"))
    tasks_[static_cast<pid_t>(to_integer(task).value_or(0))];
  tasks_read_ = whole;
  std::erase_if(tasks_, [&](const auto& task) {
    const bool has_ended = task.first <= 0 || kill(task.first, 0) != 0;
    missed_a_task_ = missed_a_task_ || (has_ended && task.second < 2);
    return has_ended;
  });
  usage_.memory = std::max(usage_.memory, job_memory().without_cache);
  std::vector<pid_t> roots{getpid()};
  for (auto& [task, sightings] : tasks_) roots.push_back(task), ++sightings;
  std::vector<pid_t> all = descendants_of(roots);
  all.insert(all.end(), roots.begin(), roots.end());
  usage_.memory = std::max(usage_.memory, std::transform_reduce(all.begin(), all.end(), uint64_t{0},
                                                                std::plus<>(), peak_memory_of));
}

void UsageMeter::measure_scratch() {
  const auto start = Clock::now();
  const Workspace& workspace = job_.workspace;
  const Layout& layout = workspace.context.layout;
  const uint64_t used = disk_usage(layout.scratch) +
                        (layout.is_in_place() && layout.scratch_owner == ScratchOwner::root
                             ? disk_usage(workspace.scratch())
                             : 0);
  usage_.scratch = std::max(usage_.scratch, used);
  best_effort(write_reservation(workspace.run(), {workspace.context.plan.scratch_size, used}));
  last_walk_ = Clock::now() - start;
}

void UsageMeter::measure_gpus() {
  const auto driver = ask_nvml();
  if (!driver) allocation_.granted.clear();
  for (const auto& gpu : driver ? own_gpus(allocation_, *driver) : std::vector<DriverGpu>{}) {
    usage_.gpu_memory = std::max(usage_.gpu_memory.value_or(0), gpu.memory_used);
    if (gpu.busy >= 0) busy_.push_back(gpu.busy);
  }
}

Usage UsageMeter::finish(int status) {
  thread_ = {};
  measure_memory();
  if (last_walk_ < 200ms) measure_scratch();
  // The kernel knows the peak of the largest process, however short that was.
  rusage children{};
  getrusage(RUSAGE_CHILDREN, &children);
  usage_.memory = std::max<uint64_t>(usage_.memory, children.ru_maxrss * kKibibyte);
  if (Dir::open(job_.context().layout.scratch)
          .and_then(file_system_of)
          .value_or(FileSystem{})
          .in_memory)
    usage_.memory += usage_.scratch;
  if (!busy_.empty()) usage_.gpu_busy = std::reduce(busy_.begin(), busy_.end()) / std::ssize(busy_);
  const JobMemory charged = job_memory();
  usage_.ran_out = charged.ran_out;
  // The tasks of other steps were only sampled.
  if (tasks_read_ > 0) usage_.bound = charged.peak;
  usage_.is_typical = status == 0 && !missed_a_task_ && (tasks_read_ == 0 || charged.peak > 0) &&
                      !job_.context().nodes;
  return usage_;
}

}  // namespace stagehand
