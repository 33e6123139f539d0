// In slurmstepd, as root, before any task: have the scratch made.
// Root parses no plan. It searches the text for whether an option stages, whether one mounts, and
// the scratch's size.
#include "spank/root_step.hpp"

#include <slurm/slurm.h>

#include <algorithm>

#include "config/config.hpp"
#include "slurm/sent_away.hpp"
#include "store/run.hpp"
#include "store/settings.hpp"
#include "sys/capabilities.hpp"
#include "sys/dir.hpp"

namespace stagehand::spank {
namespace {

bool plan_stages(const std::string& encoded) { return holds(encoded, ";stage-"); }

std::optional<uint64_t> scratch_size_in(std::string_view encoded) {
  constexpr std::string_view key = ";stage-scratch=";
  const size_t at = encoded.rfind(key);
  if (at == std::string_view::npos) return std::nullopt;
  encoded.remove_prefix(at + key.size());
  const auto size = parse_size(encoded.substr(0, encoded.find(';')));
  return size ? std::optional(*size) : std::nullopt;
}

// Options in the job's environment were not seen by any client: they come from slurmrestd, or from
// --export. As in apply_environment, a variable that is empty, or a switch that is off, is none.
bool variable_is_on(const Environment& environment, const std::string& name) {
  const std::string value = lower(trim(environment.get(name)));
  const bool is_switch =
      has({"STAGEHAND_STAGE", "STAGEHAND_STAGE_ENV", "STAGEHAND_STAGE_SCRATCH"}, name);
  return !value.empty() && !(is_switch && has({"0", "no", "false", "off"}, value));
}

bool variables_stage(const Environment& environment) {
  return std::ranges::any_of(environment.names(), [&](const std::string& name) {
    return (name + "_").starts_with("STAGEHAND_STAGE_") && variable_is_on(environment, name);
  });
}

bool wants_view(const Environment& environment) {
  return holds_any(environment.get(variable::kPlan) + environment.get(variable::kStepPlan),
                   {";stage=", ";stage-data=", ";stage-env="}) ||
         variable_is_on(environment, "STAGEHAND_STAGE") ||
         variable_is_on(environment, "STAGEHAND_STAGE_DATA") ||
         variable_is_on(environment, "STAGEHAND_STAGE_ENV");
}

std::vector<gid_t> groups_of(spank_t handle) {
  gid_t* groups = nullptr;
  int count = 0;
  spank_get_item(handle, S_JOB_SUPPLEMENTARY_GIDS, &groups, &count);
  return {groups, groups + (groups == nullptr ? 0 : count)};
}

bool has_gpu(const Environment& environment) {
  return !environment.get("SLURM_JOB_GPUS").empty() || !environment.get("SLURM_STEP_GPUS").empty();
}

// `step_stages`: the step has --stage-* options of its own, and its job has none.
Result<> open_scratch(JobOnNode job, uint32_t step_id, bool step_stages,
                      const Environment& environment, bool supervises_plain) {
  Step& step = this_step();
  job.is_batch = step.request.is_batch;
  job.asked = step.asked;
  job.size = scratch_size_in(environment.get(
      step_stages || environment.find(variable::kAlone) ? variable::kStepPlan : variable::kPlan));
  job.restarts = restarts_of(environment);
  step.request.is_script = job.is_batch || step_id == SLURM_INTERACTIVE_STEP;
  const bool is_whole_job =
      step.request.is_script || (step_id == 0 && environment.find(variable::kAlone));
  if (is_whole_job) {
    job.owner = kWholeJob;
  } else if (step_stages) {
    job.owner = std::to_string(step_id);
  } else {
    job.owner = environment.find(variable::kOwner).value_or(std::string(kWholeJob));
  }
  step.turn = TRY(memory_file(""));
  step.opened = TRY(ask_to_open(job));
  step.request.run = step.opened.run;
  // "srun --jobid" comes with no plan. The user can fake this, as they can a plan.
  step.mounts = step.mounts ||
                (!step.opened.run.empty() &&
                 info_of(text("{}/{}/{}", step.opened.run, kWorkName, kViewName), Links::keep));
  step.request.owner = step.opened.owner;
  // With no options there is nothing to return, short of a "put --at-exit", which the epilog does.
  // Such a job has a supervisor only for its receipt. An agent of the step's first node may have
  // got here a moment sooner.
  const bool is_first =
      step.opened.is_new || (step.opened.owner == job.owner && !step.request.is_script);
  step.request.owns = is_first && (job.asked || supervises_plain) && (is_whole_job || step_stages);
  return {};
}

Result<> prepare(spank_t handle, const Settings& settings, uint32_t step_id) {
  Step& step = this_step();
  TaskRequest& request = step.request;
  JobOnNode job = job_on_node(handle, settings);
  job.identity.groups = groups_of(handle);
  const Environment& environment = request.environment = job_environment(handle);
  request.is_batch = step_id == SLURM_BATCH_SCRIPT;
  const bool job_stages = plan_stages(environment.get(variable::kPlan));
  step.asked = job_stages || variables_stage(environment) ||
               (!request.is_batch && plan_stages(environment.get(variable::kStepPlan)));
  step.mounts = step.asked && wants_view(environment);
  request.node = job.node;
  // The text goes along, since the user may not be able to read the file.
  request.config_path = settings.config_path;
  const auto good = good_settings(settings.config_path);
  if (const std::string fault = good ? good->fault : good.error().message; !fault.empty())
    slurm_error("stagehand: %s", printable(fault).c_str());
  if (good) request.config_text = good->text;
  const Config config = good ? good->config : Config{};
  step.site_check = config.gpu.check;
  step.shared = config.stage.all_shared();
  request.checks_gpu = has_gpu(environment);
  if (request.checks_gpu) {
    mkdir(settings.run_dir.c_str(), 0700);
    auto said = open_file(job.gpu_said_path(), O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW, 0600);
    if (said) step.gpu_said = std::move(*said);
  }
  const bool may_join = !environment.find(variable::kUnstaged) &&
                        (config.scratch.always || is_directory(job.index_path()));
  if (step.asked || may_join) {
    const auto opened = open_scratch(job, step_id, step.asked && !job_stages && !request.is_batch,
                                     environment, config.receipt.plain_jobs);
    if (!opened && step.asked) return opened;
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

void tasks_forked() { this_step().opened.room = Fd(); }

std::string surroundings() {
  const FileInfo top = info_of("/").value_or(FileInfo{});
  return text("{} {} {}", top.device, top.inode,
              info_of("/proc/self/ns/user").value_or(FileInfo{}).inode);
}

void task_init_privileged() {
  this_step().surroundings = surroundings();
  if (this_step().mounts) keep_capabilities();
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
