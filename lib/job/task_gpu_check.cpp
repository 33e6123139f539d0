#include "job/task_gpu_check.hpp"

#include "gpu/job_check.hpp"
#include "stage/workspace.hpp"
#include "sys/messages.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

// This process is outside any view, where the job's own programs may be missing or older.
std::string directory_to_check(const TaskRequest& request, const Role& role, const Plan& plan) {
  if (role.place) return role.origin;
  auto caller = Workspace::open(request.run);
  if (!plan.in_place || !caller || !caller->load() || !caller->context.layout.is_in_place())
    return role.directory;
  const auto place = role.place_in(caller->context.origin);
  return place ? join_path(caller->scratch(), *place) : role.directory;
}

}  // namespace

void check_gpu(const TaskRequest& request, const Config& config, const Role& role, const Plan& plan,
               TaskReply& reply) {
  const GpuReport report = check_gpu_job(
      {plan.gpu_archs, plan.gpu_memory, plan.gpu_check, config.gpu, request.environment,
       request.arguments, request.is_batch, directory_to_check(request, role, plan)});
  // A job hears each warning once, however many steps it runs.
  std::string said = request.environment.get(variable::kGpuSaid);
  for (const auto& message : report.messages) {
    const bool is_new = !holds(said, digest(message));
    if (role.is_first && (is_new || report.refuse)) (report.refuse ? complain : warn)(message);
    if (is_new) said += digest(message);
  }
  if (!said.empty()) reply.variables.set(variable::kGpuSaid, said);
  if (report.refuse) reply.exit_code = kGpuMismatch;
}

}  // namespace stagehand
