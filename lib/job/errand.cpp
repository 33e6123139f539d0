#include "job/errand.hpp"

#include <unistd.h>

#include <thread>

#include "job/chain.hpp"
#include "job/held_notes.hpp"
#include "job/lifecycle.hpp"
#include "job/messages.hpp"
#include "job/own_scratch.hpp"
#include "job/task_start.hpp"
#include "job/view/other_jobs.hpp"
#include "stage/checkpoint/resume.hpp"
#include "sys/messages.hpp"
#include "sys/pause.hpp"
#include "sys/process.hpp"

namespace stagehand {
namespace {

// The job's output and the user's home may be on the server that hangs, so another process writes
// there, and is not waited for long.
void tell_from_afar(const Workspace& workspace, const std::string& lines,
                    const std::function<void()>& then) {
  run_detached(
      [&] {
        speak_to_job(workspace.context);
        best_effort(write_all(STDERR_FILENO, lines, "the job's output"));
        then();
      },
      500ms);
}

ErrandReply let_go(const Workspace& workspace) {
  best_effort(remove_own_scratch(workspace));
  return {Fate::discard};
}

bool was_held(const Workspace& workspace) {
  return has_running_note(workspace) || Run::load(workspace.run()).value_or(Run{}).is_held() ||
         read_run_state(workspace.run()).value_or(RunState{}).phase == Phase::held;
}

ErrandReply return_rest(const Job& job, std::optional<int64_t> restarts) {
  const bool has_note = was_held(job.workspace);
  speak_to_job(job.context());
  const Conclusion conclusion = conclude(job);
  end_return(job.workspace);
  settle_resume_list(job.workspace, !restarts                            ? WillRequeue::unknown
                                    : *restarts > job.context().restarts ? WillRequeue::yes
                                                                         : WillRequeue::no);
  if (conclusion.fate == Fate::hold) {
    if (!conclusion.scratch_is_missing) renew_hold(job, conclusion.hold);
    return {Fate::hold, conclusion.scratch_is_missing};
  }
  if (has_note) remove_held_note(job.workspace);
  return let_go(job.workspace);
}

Result<ErrandReply> rescue_rest(const Job& job) {
  const bool has_note = was_held(job.workspace);
  const Fd said = TRY(memory_file(""));
  dup2(said.get(), STDERR_FILENO);
  if (conclude_by_rescue(job) == Fate::hold) return ErrandReply{};
  lseek(said.get(), 0, SEEK_SET);
  tell_from_afar(job.workspace, TRY(read_all(said.get(), "a message")), [&] {
    if (has_note) remove_held_note(job.workspace);
    withdraw_claim(job.workspace);
  });
  return let_go(job.workspace);
}

Result<ErrandReply> expire(const Workspace& workspace, const std::string& message) {
  const auto lock = workspace.lock(Waiting::give_up);
  if (!lock && lock.error().code == EWOULDBLOCK) return ErrandReply{};
  if (!lock) return Failure(lock.error());
  // So that a "recover" which is waiting for the lock does not take half a scratch for the whole.
  best_effort(write_run_state(workspace.directory(), {Phase::released}));
  tell_from_afar(workspace, "", [&] {
    best_effort(write_removal_note(workspace, message));
    say(message);
  });
  return let_go(workspace);
}

// This process is outside the job and gets no signal from Slurm, so it watches for the step's end.
Result<ErrandReply> start_for(const ErrandRequest& errand, const Config& config) {
  TaskRequest request = TRY(decode_record<TaskRequest>(errand.why, "the task's request"));
  request.run = errand.run;
  const Fd said = TRY(memory_file(""));
  dup2(said.get(), STDERR_FILENO);
  umask(to_integer(request.environment.get("SLURM_UMASK")).value_or(022));
  std::atomic<bool> has_ended = false;
  const std::jthread watch([&](const std::stop_token& stop) {
    while (pause_for(stop, 200ms)) has_ended = !is_alive(errand.run).value_or(true);
  });
  const Role role = role_of(request, Launcher::root,
                            request.environment.find(variable::kDirectory).value_or("/"));
  const TaskStart start = start_task(request, config, role, Fd(), &has_ended);
  return ErrandReply{.task = encode_record(start.reply), .said = take_written(said)};
}

}  // namespace

Result<ErrandReply> run_errand(const ErrandRequest& request) {
  const Config config = TRY(parse_config(request.config_text, request.config_path));
  Workspace workspace = TRY(Workspace::open(request.run));
  // Whether an unreadable context matters depends on the phase.
  const auto placed = workspace.load() ? Result<>{} : recall_layout(workspace);
  umask(workspace.context.umask);
  const Job job{.workspace = workspace,
                .config = config,
                .patience = Milliseconds(request.milliseconds) / 4,
                .is_late = !request.restarts};
  switch (request.errand) {
    case Errand::conclude:
      return return_rest(job, request.restarts);
    case Errand::rescue:
      return rescue_rest(job);
    case Errand::move_to_store:
      TRY(Result<>(placed));
      return ErrandReply{.room = TRY(move_scratch_to_store(job))};
    case Errand::announce:
      tell_from_afar(workspace, "", [&] {
        announce_hold(job, request.why + "; the results are", workspace.scratch());
      });
      return ErrandReply{};
    case Errand::start:
      return start_for(request, config);
    case Errand::expire:
      break;
  }
  return expire(workspace, request.why);
}

}  // namespace stagehand
