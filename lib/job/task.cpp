#include "job/task.hpp"

#include <unistd.h>

#include "job/conclude.hpp"
#include "job/own_scratch.hpp"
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

// Gives the exit code for a task that succeeded.
int end_task(const TaskRequest& request, Supervisor& supervisor, const Job& job) {
  if (!request.owns) return 0;
  if (request.tasks > 1 &&
      job.workspace.count_ended().value_or(0) != static_cast<uint64_t>(request.tasks)) {
    return 0;
  }
  supervisor.end_descendants();
  const Conclusion conclusion = conclude(job);
  if (!conclusion.hold && request.owner != kWholeJob) release(job.workspace);
  return conclusion.failed ? kUndelivered : 0;
}

}  // namespace

void attend_task(const TaskRequest& request, Fd reply) {
  // The plugin has refused the job already if it needs a file that is broken.
  const Config config = parse_config(request.config_text, request.config_path).value_or(Config{});
  const auto answer = [&](const TaskStart& start) {
    best_effort(write_all(reply.get(), start.reply.fields().encode(), ""));
    reply = Fd();
  };
  if (request.supervised == 0) return answer(start_task(request, config));

  Supervisor supervisor(static_cast<pid_t>(request.supervised));
  TaskStart start;
  supervisor.prepare([&] { start = start_task(request, config); });
  // Whoever is at the other end must see these close when the task closes them.
  silence(STDIN_FILENO);
  silence(STDOUT_FILENO);
  answer(start);
  const int status = supervisor.wait_for_task();
  Supervisor::exit_like(
      status, start.workspace ? end_task(request, supervisor, {*start.workspace, config}) : 0);
}

}  // namespace stagehand
