#include "job/task.hpp"

#include <unistd.h>

#include "job/agent.hpp"
#include "job/peek.hpp"
#include "job/supervise.hpp"
#include "job/task_start.hpp"
#include "job/will_requeue.hpp"
#include "store/requests.hpp"
#include "sys/process.hpp"
#include "sys/sockets.hpp"

namespace stagehand {
namespace {

// The file's length counts the tasks that have ended. Growing a hole takes no space.
Result<bool> is_last_task(const TaskRequest& request, const Dir& work) {
  if (request.tasks == 1) return true;
  const Fd file = TRY(lock_file(work, "ended"));
  const auto count = static_cast<int64_t>(TRY(info_of(file.get(), work.path())).size + 1);
  if (ftruncate(file.get(), count) != 0) return cannot("write", work.path());
  return count == request.tasks;
}

}  // namespace

void attend_task(const TaskRequest& request, Fd reply, Fd room, Fd overlays) {
  if (request.environment.find(variable::kPeek)) _exit(serve_peek(request));
  if (request.environment.find(variable::kAgent)) return serve_as_agent(request, std::move(room));
  // The plugin has refused the job already if it needs a file that is broken.
  const Config config = parse_config(request.config_text, request.config_path).value_or(Config{});
  TaskStart start;
  const auto prepare = [&] { start = start_task(request, config, {std::move(room)}); };
  const auto answer = [&] {
    for (const Fd& mount : std::exchange(start.overlays.mounts, {}))
      best_effort(send_descriptor(overlays.get(), mount));
    overlays = Fd();
    best_effort(write_all(reply.get(), encode_record(start.reply), "the reply"));
    reply = Fd();
  };
  if (request.supervised == 0) {
    prepare();
    return answer();
  }

  Supervisor supervisor(static_cast<pid_t>(request.supervised));
  supervisor.prepare(prepare);
  // Whoever is at the other end must see these close when the task closes them.
  silence(STDIN_FILENO);
  silence(STDOUT_FILENO);
  if (!start.workspace) {
    answer();
    Supervisor::exit_like(supervisor.wait_for_task(), 0);
  }
  const Dir& work = start.workspace->directory();
  const Outcome outcome = supervise(
      {*start.workspace, config}, supervisor,
      {.saves_checkpoints = request.local_task == 0,
       .is_outermost = start.is_outermost,
       .is_visiting = start.is_visiting,
       .leader = request.is_script ? start.leader.get() : nullptr,
       .metered = request.owns && request.owner == kWholeJob &&
                          !start.workspace->context.is_peer() && request.local_task == 0
                      ? &request.environment
                      : nullptr,
       .start = answer,
       .concludes = [&] { return request.owns && is_last_task(request, work).value_or(false); },
       .releases = request.owner != kWholeJob,
       .will_requeue = std::bind_front(step_will_requeue, std::cref(request))});
  Supervisor::exit_like(outcome.status, outcome.undelivered ? kUndelivered : 0);
}

}  // namespace stagehand
