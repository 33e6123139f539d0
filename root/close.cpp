#include "root/close.hpp"

#include <unistd.h>

#include <cstdlib>

#include "job/lifecycle.hpp"
#include "job/own_scratch.hpp"
#include "root/open.hpp"
#include "stage/checkpoint/resume.hpp"
#include "store/cache_index.hpp"
#include "store/keeping.hpp"
#include "sys/messages.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"
#include "sys/remove_tree.hpp"

namespace stagehand {
namespace {

constexpr std::string_view kDone = "done";
constexpr std::string_view kHold = "hold";
constexpr int kTries = 3;
constexpr auto kBrief = 2s;

// Nothing that root had open or set may reach code that runs for the user.
Result<> enter_user(const Identity& identity) {
  for (int stream = 0; stream < 3; ++stream) silence(stream);
  clearenv();
  if (chdir("/") != 0) return cannot("enter", "/");
  return become(identity);
}

Result<std::string> deliver_rest(const Job& job, std::optional<int64_t> restarts) {
  speak_to_job(job.context());
  const bool hold = conclude(job).hold;
  if (restarts ? *restarts > job.context().restarts : has_resume_list(job.context()))
    best_effort(publish_resume_list(job.workspace));
  if (restarts && *restarts <= job.context().restarts) remove_resume_list(job.context());
  if (hold) return std::string(kHold);
  if (job.workspace.user_owns_scratch() && !job.workspace.has(Mark::released)) {
    best_effort(remove_own_scratch(job.workspace));
  }
  return std::string(kDone);
}

// The job's output may be on the server that hangs, so it is told last, and by another process.
Result<std::string> rescue_rest(const Job& job) {
  const auto lock = job.workspace.lock();
  const Fd said = TRY(memory_file(""));
  dup2(said.get(), STDERR_FILENO);
  if (job.workspace.has(Mark::unmatched) ||
      !rescue(job, "the results could not be delivered in time")) {
    return fail("not rescued");
  }
  lseek(said.get(), 0, SEEK_SET);
  const std::string message = TRY(read_all(said.get(), "a message"));
  run_detached(
      [&] {
        speak_to_job(job.context());
        best_effort(write_all(STDERR_FILENO, message, ""));
      },
      0ms);
  if (job.workspace.user_owns_scratch()) best_effort(remove_own_scratch(job.workspace));
  return std::string(kDone);
}

// The worker that should have said so is dead or stuck, perhaps on the output file itself.
void announce_cut_short(const Run& run, const Config& config, Seconds limit, const Error& error) {
  const std::string_view bound = limit == config.transfer.epilog_limit
                                     ? "transfer.epilog_limit"
                                     : "the time that Slurm gives an epilog";
  const std::string what = error.code == ETIMEDOUT ? text("delivery did not finish within {} ({})",
                                                          bound, format_time(limit))
                                                   : error.message;
  tell_syslog(Urgency::problem, text("job {} on {}: {}; its results are held in {}", run.job,
                                     run.node, what, run.path));
  run_detached(
      [&] {
        best_effort(as_user(run, config, 1h, [&](const Job& job) -> Result<std::string> {
          best_effort(job.workspace.set(Mark::undelivered));
          speak_to_job(job.context());
          announce_hold(job, what + "; the results are");
          return "";
        }));
      },
      kBrief / 4);
}

}  // namespace

void speak_to_job(const Context& context) {
  if (context.output.empty()) return;
  const auto file = open_file(context.output, O_WRONLY | O_APPEND | O_NONBLOCK);
  if (file) dup2(file->get(), STDERR_FILENO);
}

Result<std::string> as_user(const Run& run, const Config& config, Milliseconds limit,
                            const std::function<Result<std::string>(const Job&)>& work) {
  return run_forked(
      [&]() -> Result<std::string> {
        TRY(enter_user(run.identity));
        Workspace workspace = TRY(Workspace::open(join_path(run.path, kWorkName)));
        const auto loaded = workspace.reload();
        if (!loaded && loaded.error().code == ENOENT && !workspace.has(Mark::staged)) {
          return std::string(kDone);  // no task started
        }
        TRY(Result<>(loaded));
        umask(workspace.context.umask);
        return work({workspace, config, nullptr, limit / 4});
      },
      limit);
}

Result<Fate> finish_run(Run& run, const Config& config, const EpilogTime& time,
                        Clock::time_point start, std::optional<int64_t> restarts) {
  const auto left = [&] {
    return std::chrono::ceil<Milliseconds>(start + time.to_deliver - Clock::now());
  };
  const Milliseconds for_rescue = config.scratch.rescue_dir.empty() ? 0ms : left() / 4;
  const auto try_delivery = [&] {
    return as_user(run, config, left() - for_rescue,
                   [&](const Job& job) { return deliver_rest(job, restarts); });
  };
  auto verdict = try_delivery();
  for (int tries = 1; !verdict && tries < kTries && left() > for_rescue; ++tries)
    verdict = try_delivery();
  if (!verdict && for_rescue > 0ms && as_user(run, config, left(), rescue_rest))
    verdict = std::string(kDone);
  if (verdict && *verdict == kDone) {
    TRY(discard_run(run));
    return Fate::removed;
  }
  const bool newly = run.held_since == 0;
  if (run.scratch.empty()) {
    const auto moved = as_user(
        run, config, std::max<Milliseconds>(left() + time.to_hold, 100ms),
        [](const Job& job) { return hold_own_scratch(job).map([] { return std::string(); }); });
    if (!moved) tell_syslog(Urgency::problem, text("job {}: {}", run.job, moved.error().message));
  }
  TRY(hold_run(run));
  if (!verdict && newly) announce_cut_short(run, config, time.to_deliver, verdict.error());
  return Fate::held;
}

Result<> finish_job(const JobOnNode& job) {
  // A file that was broken while the job ran must not cost its results.
  const Config config = load_config(job.config_path).value_or(Config{});
  const auto start = Clock::now();
  const auto time = EpilogTime::within(config.transfer.epilog_limit,
                                       epilog_timeout(read_slurm_conf(job.slurm_conf)));
  Result<> outcome;
  for (auto& run : indexed_runs(job)) {
    if (const auto fate = finish_run(run, config, time, start, job.restarts); !fate)
      outcome = Failure(fate.error());
    trim_cache(std::string(parent_path(run.path)), config.cache_size);
  }
  TRY(remove_tree(TRY(open_private(job.run_dir, 0700)), std::string(base_name(job.index_path()))));
  return outcome;
}

}  // namespace stagehand
