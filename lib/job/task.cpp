#include "job/task.hpp"

#include <unistd.h>

#include "job/own_scratch.hpp"
#include "job/see_through.hpp"
#include "job/supervisor.hpp"
#include "job/task_start.hpp"
#include "sys/process.hpp"
#include "sys/remove_tree.hpp"

namespace stagehand {
namespace {

// A step's own scratch ends with the step, so that the next one finds the name and the space free.
void release(const Workspace& workspace) {
  if (!workspace.set(Mark::released)) return;
  if (workspace.user_owns_scratch()) {
    best_effort(remove_own_scratch(workspace));
  } else {
    best_effort(Dir::open(workspace.context.scratch).and_then(remove_contents));
  }
}

bool is_last_task(const TaskRequest& request, const Workspace& workspace) {
  return request.tasks == 1 ||
         workspace.count_ended().value_or(0) == static_cast<uint64_t>(request.tasks);
}

}  // namespace

void attend_task(const TaskRequest& request, Fd reply) {
  // The plugin has refused the job already if it needs a file that is broken.
  const Config config = parse_config(request.config_text, request.config_path).value_or(Config{});
  const auto answer = [&](const TaskStart& start) {
    best_effort(write_all(reply.get(), start.reply.fields().encode() + "\n", ""));
    reply = Fd();
  };
  if (request.supervised == 0) return answer(start_task(request, config));

  Supervisor supervisor(static_cast<pid_t>(request.supervised));
  TaskStart start;
  supervisor.prepare([&] { start = start_task(request, config); });
  // Whoever is at the other end must see these close when the task closes them.
  silence(STDIN_FILENO);
  silence(STDOUT_FILENO);
  if (!start.workspace) {
    answer(start);
    Supervisor::exit_like(supervisor.wait_for_task(), 0);
  }
  const Job job{*start.workspace, config};
  const Outcome outcome = see_through(
      job, supervisor,
      {.saves_checkpoints = request.local_task == 0,
       .start = [&] { answer(start); },
       .concludes = [&] { return request.owns && is_last_task(request, job.workspace); }});
  if (outcome.conclusion && !outcome.conclusion->hold && request.owner != kWholeJob)
    release(job.workspace);
  Supervisor::exit_like(outcome.status,
                        outcome.conclusion && outcome.conclusion->failed ? kUndelivered : 0);
}

}  // namespace stagehand
