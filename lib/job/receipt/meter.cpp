#include "job/receipt/meter.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

#include "job/receipt/budget.hpp"
#include "store/reservation.hpp"
#include "sys/file_system.hpp"
#include "sys/pause.hpp"

namespace stagehand {
namespace {

constexpr const char* kTasksName = "tasks";

std::string activity_of(const std::string& processes) {
  FileActivity activity;
  for (const auto& process : split(processes, " "))
    add_activity_of(static_cast<pid_t>(to_integer(process).value_or(0)), activity);
  return std::string(trim(encode_record(activity)));
}

}  // namespace

void note_task(const Workspace& workspace, pid_t task, const std::string& said) {
  const auto file =
      workspace.directory().open_file(kTasksName, O_WRONLY | O_CREAT | O_APPEND, 0600);
  if (file) best_effort(write_all(file->get(), text("{} {}\n", task, said), kTasksName));
}

UsageMeter::UsageMeter(const Job& job, const TaskRequest& request, std::string said)
    : job_(job),
      said_(std::move(said)),
      gpus_({job.context().plan.gpu_archs, 0, decode_plan(request.plan).value_or(Plan{}).gpu_check,
             job.config.gpu, request.environment, request.arguments, request.is_batch, ""},
            job.config.receipt.idle_gpus),
      files_(activity_of),
      cpu_seconds_(job_cpu_seconds().value_or(use_of(getpid()).cpu_seconds)),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void UsageMeter::run(const std::stop_token& stop) {
  auto next_walk = start_ + 1s;
  Clock::duration spent{};
  for (Milliseconds between = 100ms; pause_for(stop, between);) {
    const auto now = Clock::now();
    between = std::clamp(std::chrono::ceil<Milliseconds>(now - start_) / 20, 100ms, 1000ms);
    if (const auto before = time_by(CLOCK_THREAD_CPUTIME_ID);
        is_within_share(spent, now - start_, kShareForProcesses)) {
      const auto processes = measure_processes();
      sample_files(processes);
      gpus_.sample(processes, said_);
      spent += time_by(CLOCK_THREAD_CPUTIME_ID) - before;
    }
    // A walk of the scratch takes a hundredth of the time, at most.
    if (now >= next_walk) {
      measure_scratch();
      next_walk = now + std::max<Clock::duration>(100 * last_walk_, 10 * between);
    }
  }
  // The helpers end with this thread.
  files_.stop();
  usage_.gpus = gpus_.finish(has_failed_, said_);
}

std::vector<pid_t> UsageMeter::live_tasks() {
  const std::string list = job_.workspace.directory().read(kTasksName).value_or("");
  const size_t whole = list.rfind('\n') + 1;
  const size_t from = std::min(tasks_read_, whole);
  for (const auto& line : split(list.substr(from, whole - from), "\n")) {
    const Strings words = split(line, " ");
    if (!words.empty()) tasks_[static_cast<pid_t>(to_integer(words[0]).value_or(0))];
    if (words.size() > 1 && !holds(said_, words[1])) said_ += words[1];
  }
  tasks_read_ = whole;
  std::erase_if(tasks_, [&](const auto& task) {
    const bool has_ended = task.first <= 0 || kill(task.first, 0) != 0;
    missed_a_task_ = missed_a_task_ || (has_ended && task.second < 2);
    return has_ended;
  });
  std::vector<pid_t> live{getpid()};
  for (auto& [task, sightings] : tasks_) live.push_back(task), ++sightings;
  return live;
}

std::map<pid_t, ProcessUse> UsageMeter::measure_processes() {
  std::vector<pid_t> helpers = gpus_.helpers();
  helpers.push_back(files_.process());
  std::map<pid_t, ProcessUse> processes;
  uint64_t memory = 0;
  double cpu_seconds = 0;
  for (const pid_t process : tree_.members(live_tasks())) {
    if (std::ranges::count(helpers, process) > 0) continue;
    const ProcessUse& use = processes[process] = use_of(process);
    memory += use.peak_memory;
    cpu_seconds += use.cpu_seconds;
  }
  usage_.memory = std::max({usage_.memory, memory, job_memory().without_cache});
  // Times come in ticks, and the sum drops when another step ends.
  if (const double span = seconds_since(cpus_read_); span >= 0.9) {
    cpu_seconds = job_cpu_seconds().value_or(cpu_seconds);
    const double more = std::max(0.0, cpu_seconds - std::exchange(cpu_seconds_, cpu_seconds));
    usage_.cpu_seconds += more;
    usage_.cpus = std::max(usage_.cpus, more / span);
    cpus_read_ = Clock::now();
  }
  processes.erase(getpid());
  return processes;
}

void UsageMeter::sample_files(const std::map<pid_t, ProcessUse>& processes) {
  if (const auto answer = files_.answer())
    reads_.add(decode_record<FileActivity>(*answer + "\n", "").value_or(FileActivity{}),
               files_span_);
  const auto now = Clock::now();
  if (!is_within_share(files_.processor_time(), now - start_, kShareForFiles)) return;
  std::string list;
  for (const auto& process : processes) list += text("{} ", process.first);
  if (files_.ask(list)) files_span_ = now - std::exchange(files_asked_, now);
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

Usage UsageMeter::finish(int status) {
  has_failed_ = status != 0;
  thread_ = {};
  usage_.time = std::chrono::round<Seconds>(Clock::now() - start_);
  measure_processes();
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
  const JobMemory charged = job_memory();
  usage_.ran_out = charged.ran_out;
  // The tasks of other steps were only sampled.
  if (tasks_read_ > 0) usage_.bound = charged.peak;
  usage_.succeeded = status == 0;
  usage_.is_whole = !missed_a_task_ && !job_.context().nodes;
  usage_.memory_is_sure = usage_.is_whole && (tasks_read_ == 0 || charged.peak > 0);
  // A process that leaves its parent in another step shows only in the cgroup.
  usage_.cpus_are_sure = usage_.is_whole && (tasks_read_ == 0 || job_cpu_seconds());
  return usage_;
}

}  // namespace stagehand
