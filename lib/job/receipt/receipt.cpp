#include "job/receipt/receipt.hpp"

#include <unistd.h>

#include <cmath>

#include "slurm/slurm_command.hpp"
#include "store/receipts.hpp"
#include "sys/messages.hpp"
#include "sys/process.hpp"
#include "sys/replace_file.hpp"

namespace stagehand {
namespace {

int64_t number_in(const Environment& environment, const char* name) {
  return std::max<int64_t>(to_integer(environment.get(name)).value_or(0), 0);
}

// With a quarter to spare, and rounded up as people would type it.
std::pair<uint64_t, std::string> to_ask_for(uint64_t used) {
  const uint64_t megabytes = (used + used / 4) / kMebibyte + 1;
  if (megabytes > 900)
    return {(megabytes + 1023) / 1024 * kGibibyte, text("{}G", (megabytes + 1023) / 1024)};
  return {(megabytes + 99) / 100 * 100 * kMebibyte, text("{}M", (megabytes + 99) / 100 * 100)};
}

std::string figures_of(const Usage& usage) {
  const std::string line = text("the job used {} of memory and {} of scratch",
                                format_size(usage.memory), format_size(usage.scratch));
  Strings each;
  for (const GpuUse& gpu : usage.gpus) {
    const std::string memory = format_size(gpu.memory);
    if (usage.gpus.size() == 1)
      return text("{}, and {} on a GPU{}", line, memory,
                  gpu.busy ? text(" that was busy {}% of the time", *gpu.busy) : "");
    each.push_back(gpu.busy ? text("{} (busy {}%)", memory, *gpu.busy) : memory);
  }
  return each.empty() ? line
                      : text("{}, and on its {} GPUs {}", line, each.size(), join(each, ", "));
}

uint64_t memory_asked(const Environment& environment) {
  return kMebibyte * (environment.find("SLURM_MEM_PER_NODE")
                          ? number_in(environment, "SLURM_MEM_PER_NODE")
                          : number_in(environment, "SLURM_MEM_PER_CPU") *
                                number_in(environment, "SLURM_CPUS_ON_NODE"));
}

// Memory that comes with each CPU or GPU would go with those that the job gives up.
std::string memory_to_keep(const Usage& usage, const Environment& environment, const char* share,
                           int64_t had, int64_t kept) {
  const uint64_t each = kMebibyte * number_in(environment, share);
  const auto [enough, typed] = usage.memory_is_sure
                                   ? to_ask_for(std::max(usage.memory, usage.bound))
                                   : std::pair(each * had, text("{}M", each * had / kMebibyte));
  if (each == 0 || environment.find("SLURM_MEM_PER_NODE") || each * kept >= enough) return "";
  return text(", with --mem={} as its only option for memory", typed);
}

std::string advice_on_memory(const Usage& usage, const Environment& environment) {
  const uint64_t asked = memory_asked(environment);
  if (usage.ran_out)
    return text("; it was killed for lack of memory, so next time ask for --mem={} or more",
                to_ask_for(std::max(usage.memory, asked) * 8 / 5 - kMebibyte).second);
  const auto [enough, typed] = to_ask_for(std::max(usage.memory, usage.bound));
  if (!usage.succeeded || !usage.memory_is_sure || asked < 2 * enough || asked < enough + kGibibyte)
    return "";
  return text("; it asked for {}, so next time ask for --mem={}", format_size(asked), typed);
}

std::string advice_on_reads(const Usage& usage) {
  Strings paths;
  Strings options;
  Seconds waited{};
  bool is_unchanged = true;
  for (const SlowRead& read : usage.slow_reads) {
    if (read.option.empty() || paths.size() == 3) continue;
    paths.push_back(read.path);
    options.push_back(read.option);
    waited += Seconds(read.waited);
    is_unchanged = is_unchanged && read.is_unchanged;
  }
  if (paths.empty() || waited * 10 < usage.time) return "";
  // An #SBATCH line would lose the backslashes.
  if (holds(join(options, ""), "\\")) options.emplace_back("to the command line");
  return text(
      "the job spent about {}% of its time on a file server, reading small files or the same files "
      "again in {}; to read them from the node's disk{}, add {}",
      std::min<int64_t>(100, (waited * 10 + usage.time / 2) / usage.time * 10),
      join(paths, " and "), is_unchanged ? "" : ", if the job writes nothing there",
      join(options, " "));
}

// The driver counts all jobs that share a GPU together.
std::string advice_on_gpus(const Usage& usage, const Environment& environment) {
  const int64_t used = std::ranges::count(usage.gpus, true, &GpuUse::was_used);
  const size_t granted =
      split(environment.find("SLURM_JOB_GPUS").value_or(environment.get("SLURM_STEP_GPUS")), ",")
          .size();
  if (used == std::ssize(usage.gpus) || granted != usage.gpus.size()) return "";
  const std::string memory =
      memory_to_keep(usage, environment, "SLURM_MEM_PER_GPU", std::ssize(usage.gpus), used);
  if (used == 0)
    return text(
        "the job never used its {}, so next time ask for no GPU{}: leave out --gres and --gpus",
        granted == 1 ? "GPU" : "GPUs", memory);
  return text(
      "the job never used {0} of its {1} GPUs, so next time ask for --gres=gpu:{2} (or "
      "gpu:TYPE:{2}){3}",
      granted - used, granted, used, memory);
}

// No task has used more than all of them together.
std::string advice_on_cpus(const Usage& usage, const Environment& environment) {
  const int64_t all = number_in(environment, "SLURM_CPUS_ON_NODE");
  const int64_t of_a_task = number_in(environment, "SLURM_CPUS_PER_TASK");
  const auto enough = static_cast<int64_t>(usage.cpus * 1.25) + 1;
  if (!usage.cpus_are_sure || all < 2 * enough || all < enough + 2) return "";
  const std::string line = text("the job used at most {:.1f} of its {} CPUs", usage.cpus, all);
  const bool has_too_many_tasks = of_a_task <= enough && number_in(environment, "SLURM_NTASKS") > 1;
  return text("{}, so next time ask for {}{}", line,
              has_too_many_tasks ? "fewer tasks" : text("-c {}", enough),
              memory_to_keep(usage, environment, "SLURM_MEM_PER_CPU", all, enough));
}

// With a half to spare, in quarters of an hour.
std::string advice_on_time(const TimeLimit& time) {
  const auto enough = (time.used * 3 / 2 / 15min + 1) * 15min;
  if (time.limit < 4 * time.used || time.limit < enough + 30min) return "";
  return text(
      "the job used {} of its {}, so next time ask for --time={}:{:02}:00, and it may start sooner",
      format_time(time.used), format_time(time.limit), enough / 1h, enough.count() % 60);
}

// A run that began again, or one task of an array, says little of how long the next will take.
std::optional<TimeLimit> ask_time_limit(const Context& context, const Environment& environment) {
  if (context.restarts > 0 || !context.plan.checkpoints.empty() ||
      environment.find("SLURM_ARRAY_JOB_ID"))
    return std::nullopt;
  const auto answer = run_forked(
      [&]() -> Result<std::string> {
        silence(STDERR_FILENO);
        const auto rows =
            TRY(ask_queue({"TimeUsed", "TimeLimit"}, {"--jobs=" + context.job}, environment));
        return rows.empty() ? "" : rows[0].at("TimeUsed") + " " + rows[0].at("TimeLimit");
      },
      3s);
  const Strings words = split(answer.value_or(""), " ");
  const auto used = parse_time(words.size() == 2 ? words[0] : "");
  const auto limit = parse_time(words.size() == 2 ? words[1] : "");
  return used && limit ? std::optional(TimeLimit{*used, *limit}) : std::nullopt;
}

void record_receipt(const Job& job, const Environment& environment, const Usage& usage) {
  const int64_t seconds = usage.time.count();
  const int64_t cpus = number_in(environment, "SLURM_CPUS_ON_NODE");
  std::string line = text(
      "receipt job={} node={} uid={} user={} succeeded={} seconds={} memory={} scratch={} cpus={} "
      "cpu_seconds={:.0f} peak_cpus={:.1f}",
      job.context().job, job.context().node, geteuid(),
      percent_encode(environment.get("SLURM_JOB_USER")), usage.succeeded ? 1 : 0, seconds,
      usage.memory, usage.scratch, cpus, usage.cpu_seconds, usage.cpus);
  ReceiptFigures figures{.cpu_seconds = cpus * seconds};
  figures.idle_cpu_seconds =
      std::max<int64_t>(0, figures.cpu_seconds - std::lround(usage.cpu_seconds));
  Strings memory;
  Strings busy;
  for (const GpuUse& gpu : usage.gpus) {
    memory.push_back(std::to_string(gpu.memory));
    busy.push_back(gpu.busy ? std::to_string(*gpu.busy) : "-");
    figures.gpu_seconds += gpu.busy ? seconds : 0;
    figures.idle_gpu_seconds += seconds * (100 - gpu.busy.value_or(100)) / 100;
  }
  if (!busy.empty()) line += text(" gpu_memory={} gpu_busy={}", join(memory, ","), join(busy, ","));
  for (const SlowRead& read : usage.slow_reads) {
    line += text(" waited={} path={}", read.waited, percent_encode(read.path));
    figures.paths.push_back(read.path);
    figures.waited.push_back(read.waited);
  }
  tell_syslog(Urgency::routine, line);
  best_effort(replace_file(job.workspace.directory(), kReceiptName, encode_record(figures), 0600,
                           Durability::cached));
}

}  // namespace

Strings receipt_for(const Usage& usage, const Environment& environment, Seconds least,
                    const std::optional<TimeLimit>& time) {
  Strings lines{figures_of(usage) + advice_on_memory(usage, environment), advice_on_reads(usage)};
  if (usage.ran_to_end && usage.time >= least) {
    if (usage.is_whole)
      lines.insert(lines.end(),
                   {advice_on_gpus(usage, environment), advice_on_cpus(usage, environment)});
    if (time) lines.push_back(advice_on_time(*time));
  }
  std::erase(lines, "");
  return lines;
}

void issue_receipt(const Job& job, const TaskRequest& request, const Usage& usage) {
  const Seconds least = job.config.receipt.advise_after;
  // First, since the job's output may be on a file server that hangs.
  record_receipt(job, request.environment, usage);
  const bool minds_time = usage.ran_to_end && usage.time >= least && request.is_batch;
  for (const auto& line :
       receipt_for(usage, request.environment, least,
                   minds_time ? ask_time_limit(job.context(), request.environment) : std::nullopt))
    say(line);
}

}  // namespace stagehand
