// In sbatch, salloc and srun: gather the options into a plan, and send it with the job.
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "spank/spank.hpp"
#include "spank/user_invocation.hpp"
#include "spank/user_outer_job.hpp"
#include "spank/user_submit_checks.hpp"
#include "sys/dir.hpp"
#include "sys/messages.hpp"

namespace stagehand::spank {
namespace {

// Slurm gives each plugin's options a variable here, but hides those from a step on its node.
std::string pyxis_options() {
  constexpr std::string_view prefix = "_SLURM_SPANK_OPTION_pyxis_";
  Strings options;
  for (auto name : Environment::of_process().names()) {
    if (!name.starts_with(prefix)) continue;
    std::ranges::replace(name, '_', '-');
    options.push_back("--" + name.substr(prefix.size()));
  }
  return join(options, " ");
}

// The name under which the Lua policy finds the plan.
constexpr const char* kControlPlan = "STAGEHAND_PLAN";

Strings& replays_seen() {
  static Strings names;
  return names;
}

Plan& given_plan() {
  static Plan plan;
  return plan;
}

// Slurm replays each option of a heterogeneous job's part in the next, through the environment.
bool is_replay(const Option& option, const char* value) {
  std::string name = text("SLURM_SPANK__SLURM_SPANK_OPTION_stagehand_{}", option.name);
  std::ranges::replace(name, '-', '_');
  const char* replayed = getenv(name.c_str());
  if (replayed == nullptr || value == nullptr || std::string_view(replayed) != value ||
      has(replays_seen(), name))
    return false;
  replays_seen().push_back(name);
  return true;
}

// Slurm sends the node only the last value of each option, so there they are ignored.
int take_option(int index, const char* value, int remote) try {
  if (remote != 0) return 0;
  const Option& option = options()[index];
  if (is_replay(option, value)) return 0;
  std::string_view given = value == nullptr ? "" : value;
  if (option.value_optional && given == "(null)") given = "";
  // scrontab gives its jobs none of its environment, in which the plan travels.
  const auto applied =
      std::string_view(program_invocation_short_name) == "scrontab"
          ? fail("scrontab would drop --{}; let the entry call sbatch with it, or 'stagehand run'",
                 option.name)
          : apply_option(given_plan(), option.name, given);
  if (applied) return 0;
  // Slurm's own complaint would add nothing, and would print the value unescaped.
  complain(applied.error().message);
  _exit(1);
} catch (const std::exception&) {
  return -1;
}

bool makes_a_job() {
  return spank_context() == S_CTX_ALLOCATOR ||
         (getenv("SLURM_JOB_ID") == nullptr && getenv("SLURM_JOBID") == nullptr);
}

// Slurm would replay the outer job's last value of each option as if it had been typed here.
void forget_outer_options(const Environment& environment) {
  for (const auto& name : environment.names()) {
    if (name.find("_SLURM_SPANK_OPTION_stagehand_") != std::string::npos ||
        name.ends_with(text("SPANK_{}", kControlPlan))) {
      unsetenv(name.c_str());
    }
  }
}

// salloc applies --chdir after our last hook, and before it forks the user's command.
void name_origin_at_fork() {
  static const int registered = pthread_atfork(nullptr, nullptr, [] {
    if (const auto here = working_directory()) setenv(variable::kOrigin, here->c_str(), 0);
  });
  (void)registered;
}

// A job inherits the hints of the job that submits it, so one that does not hold is taken away.
void hint_to_policy(spank_t handle, const char* name, bool holds) {
  if (holds) {
    spank_job_control_setenv(handle, name, "1", 1);
  } else {
    spank_job_control_unsetenv(handle, name);
  }
}

Plan with_gpus_of(const Plan& source, Plan plan) {
  plan.gpu_archs = source.gpu_archs;
  plan.gpu_auto = source.gpu_auto;
  plan.gpu_memory = source.gpu_memory;
  plan.gpu_check = source.gpu_check;
  return plan;
}

Result<> check_against_job(const Plan& own) {
  const char* encoded = getenv(variable::kPlan);
  const Plan job = encoded == nullptr ? Plan{} : TRY(decode_plan(encoded)).staging_only();
  if (!job.scratch || job.includes(own.staging_only())) return {};
  return fail("{}", kDifferentPlan);
}

}  // namespace

Result<> register_options(spank_t handle) {
  int index = 0;
  for (const auto& option : options()) {
    spank_option known{const_cast<char*>(option.name),
                       const_cast<char*>(option.value_name),
                       const_cast<char*>(option.help),
                       option.value_optional ? 2 : 1,
                       index++,
                       take_option};
    // Another plugin may have the name. That must not stop every job.
    if (spank_option_register(handle, &known) != ESPANK_SUCCESS) {
      slurm_verbose("stagehand: cannot register --%s", option.name);
    }
  }
  return {};
}

Result<> client_init(spank_t handle) {
  const Environment environment = Environment::of_process();
  forget_outer_options(environment);
  peek_at_script();
  if (makes_a_job()) leave_outer_job(environment);
  return register_options(handle);
}

Result<> client_options_read(spank_t handle, const Settings& settings) {
  // The environment comes first, so that the command line has the last word.
  Plan plan;
  // sbatch and salloc come here for each part of a heterogeneous job, which has its own GPU
  // options.
  static const Environment first_environment = Environment::of_process();
  static std::optional<Plan> first_part;
  TRY(apply_environment(plan, first_environment));
  if (first_part)
    plan = spank_context() == S_CTX_LOCAL ? *first_part : with_gpus_of(plan, *first_part);
  TRY(apply_plan(plan, std::exchange(given_plan(), {})));
  replays_seen().clear();
  if (plan.gpu_auto) resolve_auto(plan, settings);
  first_part = with_gpus_of(first_part.value_or(plan), plan);
  hint_to_policy(handle, "STAGEHAND_MEGABYTES", makes_a_job() && types_megabytes());
  hint_to_policy(handle, "STAGEHAND_DEADLINE", makes_a_job() && types_deadline());
  for (const auto& option : options()) unsetenv(option.variable().c_str());
  forget_outer_options(Environment::of_process());

  const bool is_srun = spank_context() == S_CTX_LOCAL;
  if (is_srun && (plan.scratch || getenv(variable::kPlan) != nullptr ||
                  getenv(variable::kScratch) != nullptr)) {
    setenv(variable::kDirectory, working_directory().value_or("").c_str(), 1);
  }
  TRY(hand_over_to_new_job(settings));
  if (!makes_a_job()) prepare_step(settings);
  if (plan.empty()) {
    spank_job_control_unsetenv(handle, kControlPlan);
    return {};
  }
  if (makes_a_job()) TRY(check_submission(plan, settings));
  if (!makes_a_job()) TRY(check_against_job(plan));
  const std::string encoded = TRY(encode_plan(plan));
  setenv(is_srun ? variable::kStepPlan : variable::kPlan, TRY(encode_plan(*first_part)).c_str(), 1);
  spank_job_control_setenv(handle, kControlPlan, encoded.c_str(), 1);
  if (is_srun && makes_a_job()) setenv(variable::kAlone, "1", 1);
  if (const std::string pyxis = pyxis_options(); !pyxis.empty())
    setenv(variable::kPyxis, pyxis.c_str(), 1);
  // The new job inherits the variables of the caller's array, unless it is an array itself.
  if (const char* array = getenv("SLURM_ARRAY_JOB_ID"); array != nullptr && makes_a_job())
    setenv(variable::kParentArray, array, 1);
  if (!is_srun && plan.scratch) name_origin_at_fork();
  return {};
}

}  // namespace stagehand::spank
