#include "spank/user_plan.hpp"

#include "plan/plan.hpp"
#include "sys/capabilities.hpp"
#include "sys/process.hpp"

namespace stagehand::spank {
namespace {

Result<Plan> parse_plan(const TaskRequest& request, uint32_t job) {
  const Environment& environment = request.environment;
  Plan own;
  TRY(apply_environment(own, environment));
  if (const auto encoded = environment.find(variable::kStepPlan); encoded && !request.is_batch) {
    TRY(apply_plan(own, TRY(decode_plan(*encoded))));
  }
  const auto encoded = environment.find(variable::kPlan);
  Plan plan = encoded ? TRY(decode_plan(*encoded)) : Plan{};
  // The job's GPU options are those of its first part.
  if (to_integer(environment.get("SLURM_JOB_ID_HET_GROUP_0")).value_or(job) != job &&
      environment.find("SLURM_HET_SIZE")) {
    plan.gpu_archs.clear();
    plan.gpu_memory = 0;
  }
  TRY(apply_plan(plan, own));
  return plan;
}

Result<PlanSummary> summarize_plan(const Step& step, uint32_t job) {
  const Plan plan = TRY(parse_plan(step.request, job));
  const GpuCheck check = plan.gpu_check.value_or(step.site_check);
  return PlanSummary{.encoded = TRY(encode_plan(plan)),
                     .stages = plan.scratch,
                     .needs_scratch = plan.needs_scratch(),
                     .has_checkpoints = !plan.checkpoints.empty(),
                     .reserves_room = plan.scratch_size > 0,
                     .checks_gpu = check != GpuCheck::off,
                     .mismatch_is_fatal = check == GpuCheck::fail};
}

}  // namespace

Result<PlanSummary> read_plan(const Step& step, uint32_t job) {
  if (!step.mounts) return summarize_plan(step, job);
  const auto in_child = [&]() -> Result<std::string> {
    TRY(drop_capabilities());
    return encode_record(TRY(summarize_plan(step, job)));
  };
  return decode_record<PlanSummary>(TRY(run_forked(in_child, 1h)), "the plan's summary");
}

void consume_options(spank_t handle) {
  for (const auto& option : options()) spank_unsetenv(handle, option.variable().c_str());
  for (const char* name :
       {variable::kStepPlan, variable::kAlone, variable::kDirectory, variable::kPyxis}) {
    spank_unsetenv(handle, name);
  }
}

}  // namespace stagehand::spank
