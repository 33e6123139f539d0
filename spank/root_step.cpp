// In slurmstepd, as root, before any task: read the plan, and have the scratch made.
#include "spank/root_step.hpp"

#include <slurm/slurm.h>

#include "config/config.hpp"
#include "sys/dir.hpp"

namespace stagehand::spank {
namespace {

// Slurm gives a step about two minutes to launch.
constexpr auto kOpenLimit = 60s;

struct Plans {
  Plan all;
  bool step_stages = false;  // the step has --stage-* options of its own, and its job has none
};

// Options in the job's environment were not seen by any client: they come from slurmrestd, or from
// --export.
Result<Plans> read_plans(const Environment& environment, bool is_batch) {
  Plans plans;
  Plan own;
  TRY(apply_environment(own, environment));
  if (const auto encoded = environment.find(variable::kStepPlan); encoded && !is_batch) {
    TRY(apply_plan(own, TRY(decode_plan(*encoded))));
  }
  if (const auto encoded = environment.find(variable::kPlan))
    plans.all = TRY(decode_plan(*encoded));
  plans.step_stages = !is_batch && own.scratch && !plans.all.scratch;
  TRY(apply_plan(plans.all, own));
  return plans;
}

Identity identity_of(spank_t handle) {
  Identity identity;
  gid_t* groups = nullptr;
  int count = 0;
  spank_get_item(handle, S_JOB_UID, &identity.user);
  spank_get_item(handle, S_JOB_GID, &identity.group);
  spank_get_item(handle, S_JOB_SUPPLEMENTARY_GIDS, &groups, &count);
  if (groups != nullptr) identity.groups.assign(groups, groups + count);
  return identity;
}

bool has_gpu(const Environment& environment) {
  return !environment.get("SLURM_JOB_GPUS").empty() || !environment.get("SLURM_STEP_GPUS").empty();
}

Result<> open_scratch(const Settings& settings, JobOnNode job, uint32_t step_id, const Plans& plans,
                      const Environment& environment) {
  Step& step = this_step();

  job.is_batch = step.request.is_batch;
  job.asked = plans.all.scratch;
  job.restarts = to_integer(environment.get("SLURM_RESTART_COUNT")).value_or(0);
  const bool is_whole_job = job.is_batch || step_id == SLURM_INTERACTIVE_STEP ||
                            (step_id == 0 && environment.find(variable::kAlone));
  if (is_whole_job) {
    job.owner = kWholeJob;
  } else if (plans.step_stages) {
    job.owner = std::to_string(step_id);
  } else {
    job.owner = environment.find(variable::kOwner).value_or(std::string(kWholeJob));
  }
  const Fields reply = TRY(ask_program(settings, "open", job, kOpenLimit));
  step.request.run = reply.get("run");
  step.request.owner = reply.get("owner");
  // With no options there is nothing to return, short of a "put --at-exit", which the epilog does.
  step.request.owns = reply.number("new") != 0 && job.asked && (is_whole_job || plans.step_stages);
  step.supervised = step.request.owns || !plans.all.checkpoints.empty();
  return {};
}

Result<> prepare(spank_t handle, const Settings& settings, uint32_t step_id) {
  Step& step = this_step();
  TaskRequest& request = step.request;
  JobOnNode job = job_on_node(handle, settings);
  job.identity = identity_of(handle);
  const Environment environment = job_environment(handle);
  request.is_batch = step_id == SLURM_BATCH_SCRIPT;
  const Plans plans = TRY(read_plans(environment, request.is_batch));
  request.job = std::to_string(job.job);
  request.node = job.node;
  request.plan = TRY(encode_plan(plans.all));
  // The text goes along, since the user may not be able to read the file.
  request.config_path = settings.config_path;
  request.config_text = read_file(settings.config_path, kMebibyte).value_or("");
  const auto parsed = parse_config(request.config_text, settings.config_path);
  if (!parsed) slurm_error("stagehand: %s", printable(parsed.error().message).c_str());
  const Config config = parsed.value_or(Config{});

  const GpuCheck check = plans.all.gpu_check.value_or(config.gpu.check);
  request.checks_gpu = check != GpuCheck::off && has_gpu(environment);
  step.refuses_gpu = request.checks_gpu && check == GpuCheck::fail;
  if (request.checks_gpu) {
    mkdir(settings.run_dir.c_str(), 0700);
    auto said = open_file(job.gpu_said_path(), O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW, 0600);
    if (said) step.gpu_said = std::move(*said);
  }
  if (plans.all.scratch || config.scratch.always || is_directory(job.index_path())) {
    const auto opened = open_scratch(settings, job, step_id, plans, environment);
    if (!opened && plans.all.scratch) return opened;
    if (!opened) step.warning = opened.error().message;
  }
  return {};
}

}  // namespace

Step& this_step() {
  static Step step;
  return step;
}

Environment job_environment(spank_t handle) {
  char** assignments = nullptr;
  spank_get_item(handle, S_JOB_ENV, &assignments);
  return Environment(assignments);
}

void step_init(spank_t handle, const Settings& settings) {
  uint32_t step_id = 0;
  spank_get_item(handle, S_JOB_STEPID, &step_id);
  if (step_id == SLURM_EXTERN_CONT) return;
  // If this throws, the command must not run as though it had been staged.
  this_step().error = "the plugin failed; see slurmd's log";
  const auto prepared = prepare(handle, settings, step_id);
  this_step().error = prepared ? "" : prepared.error().message;
}

}  // namespace stagehand::spank
