#include "cli/running_job.hpp"

#include <unistd.h>

#include "cli/as_user.hpp"
#include "slurm/arrays.hpp"
#include "slurm/hostlist.hpp"
#include "slurm/slurm_command.hpp"
#include "store/task_request.hpp"

namespace stagehand::cli {

Result<QueuedJob> enter_job(const std::string& typed) {
  TRY(check_job_id(typed));
  auto rows = ask_queue({"JobID", "UserID", "GroupID", "UserName", "State", "NodeList"},
                        {"--jobs=" + typed});
  if (!rows && !is_unknown_job(rows.error())) return Failure(rows.error());
  if (rows && rows->size() > 1)
    std::erase_if(*rows, [&](const QueueRow& row) { return row.at("JobID") != typed; });
  if (!rows || rows->empty())
    return fail("job {} is not in the queue; 'stagehand recover' lists results that are held",
                typed);
  const QueueRow& row = rows->front();
  const auto user = to_integer(row.at("UserID"));
  const auto group = to_integer(row.at("GroupID"));
  if (geteuid() == 0 && user > 0 && group)
    TRY(go_on_as(identity_of(row.at("UserName"), *user, *group)));
  if (user != getuid()) return fail("job {} is not yours", typed);
  return QueuedJob{row.at("JobID"), row.at("State"), expand_hostlist(row.at("NodeList"))};
}

Command peek_at(const QueuedJob& job, const Strings& nodes, const char* otherwise) {
  // The job's user could read the step's environment, which may be root's.
  const Environment ours = environment_outside_jobs();
  Environment environment;
  for (const char* name : {"PATH", "LD_LIBRARY_PATH", "SLURM_CONF", "SLURM_CONF_SERVER"}) {
    if (const auto value = ours.find(name)) environment.set(name, *value);
  }
  environment.set("SLURM_JOB_ID", job.id);
  environment.set(variable::kPeek, "1");
  Strings words = side_step(job.id, nodes);
  words.front() = slurm_program("srun");
  words.insert(words.end(), {"--input=none", "--prolog=none", "--epilog=none", otherwise});
  return {.arguments = words, .environment = environment, .limit = 90s};
}

}  // namespace stagehand::cli
