// stagehand plan: a dry run of a job's options and script.
#include "cli/job_options.hpp"
#include "cli/plan/gpus.hpp"
#include "cli/plan/report.hpp"
#include "cli/plan/traps.hpp"
#include "cli/plan/view.hpp"
#include "plan/script.hpp"
#include "slurm/plugstack.hpp"
#include "slurm/slurm_command.hpp"
#include "sys/messages.hpp"
#include "sys/process.hpp"

namespace stagehand::cli {
namespace {

// Those of sbatch's own options that change what a plan means.
std::vector<Parameter> slurm_parameters() {
  using Kind = Parameter::Kind;
  return {{Kind::value, "chdir", "As for sbatch: the job's working directory", "DIR"},
          {Kind::value, "job-name", "As for sbatch: fills %x", "NAME"},
          {Kind::value, "array", "As for sbatch: its first index fills %a", "INDEXES"},
          {Kind::value, "partition", "As for sbatch: where the GPUs are", "NAME,..."},
          {Kind::value, "gres", "As for sbatch: the GPUs to check", "GRES"},
          {Kind::value, "gpus", "As for sbatch: the GPUs to check", "[TYPE:]COUNT"},
          {Kind::value, "constraint", "As for sbatch: the features of the nodes", "FEATURES"}};
}

Result<std::string> read_script(const Call& call) {
  if (!call.has("SCRIPT")) return "";
  std::string script = TRY(read_file(call.get("SCRIPT")));
  if (script.find('\0') == std::string::npos) return script;
  return fail("{} has NUL bytes, so sbatch refuses it; if it is UTF-16, save it as UTF-8",
              call.get("SCRIPT"));
}

// In the plugin's order, so that the command line has the last word.
Result<Plan> gather_plan(const Call& call, const Strings& directives,
                         const Environment& environment) {
  Plan plan;
  TRY(apply_environment(plan, environment));
  if (const auto applied = apply_directives(plan, directives); !applied) {
    return within(call.get("SCRIPT"), applied.error());
  }
  TRY(apply_job_options(plan, call));
  TRY(encode_plan(plan));
  return plan;
}

Strings slurm_words(const Call& call, Strings words, const Environment& environment) {
  for (auto& word : sbatch_defaults(environment)) words.push_back(std::move(word));
  for (const auto& parameter : slurm_parameters()) {
    if (!call.has(parameter.name)) continue;
    words.push_back(text("--{}={}", parameter.name, call.get(parameter.name)));
  }
  return words;
}

// Slurm alone knows all that it refuses. Where it or the plugin is not there, it tells nothing.
void ask_sbatch(const Call& call, const Environment& environment, Remarks& remarks) {
  if (plugstack_lines(environment).empty()) return;
  Strings words = slurm_words(call, {slurm_program("sbatch"), "--test-only"}, environment);
  words.push_back(join_path(working_directory().value_or("."), call.get("SCRIPT")));
  const auto answer = run_command({.arguments = words, .limit = 10s});
  if (!answer || answer->status == 0 ||
      holds_any(answer->errors, {"Unable to contact", "timed out", "configuration source"}))
    return;
  remarks.findings.push_back(
      {"refused", "sbatch refuses the script: " + join(split(answer->errors, "\n"), "; ")});
}

Result<int> dry_run(const Call& call) {
  const Environment ours = Environment::of_process();
  auto script = read_script(call);
  if (!script) return wrong_call(script.error().message);
  const Strings directives = spell_out(script_directives(*script));
  const auto plan = gather_plan(call, directives, ours);
  if (!plan && call.has("SCRIPT")) {
    // The way that the script is typed may be the cause.
    for (const auto& trap : script_traps(*script, {}, "")) warn(trap.message);
  }
  if (!plan) return wrong_call(plan.error().message);
  const Config config = TRY(call.config());

  const Submission submission{slurm_words(call, directives, ours), call.get("SCRIPT"),
                              TRY(working_directory())};
  const Environment environment = submission.job_environment(ours);
  DryRun run{*plan, submission.origin(), submission.first_task()};
  run.plan.scratch = run.plan.scratch || config.scratch.always;
  if (call.has("SCRIPT")) run.remarks.findings = script_traps(*script, *plan, run.origin);
  if (const auto origin = Dir::open(run.origin); !origin) {
    run.remarks.findings.push_back({"origin", origin.error().message + "; correct --chdir"});
  }
  // It forks, so it comes before the threads that list files.
  check_planned_gpus(submission, *plan, config.gpu, environment, run.remarks);
  run.files =
      planned_files(*plan, {run.origin, kSomeScratch, kSomeScratch, environment}, run.remarks);
  if (plan->in_place) run.files.restored.clear();
  if (const auto chosen = check_node_count(*plan, nodes_asked(submission.words).least); !chosen)
    run.remarks.findings.push_back({"refused", chosen.error().message});
  const Strings command =
      call.has("SCRIPT") ? Strings{join_path(submission.directory, submission.script)} : Strings{};
  if (plan->has_view()) plan_view(run, submission, command, config);
  measure_cached(run);
  if (call.has("SCRIPT") && run.remarks.findings.empty()) ask_sbatch(call, ours, run.remarks);
  (call.has("json") ? print_dry_run_as_json : print_dry_run)(run);
  return run.remarks.findings.empty() ? kSuccess : kFailure;
}

}  // namespace

Subcommand plan_command() {
  std::vector<Parameter> parameters = job_parameters();
  for (auto& parameter : slurm_parameters()) parameters.push_back(std::move(parameter));
  parameters.push_back(json_flag());
  parameters.push_back({Parameter::Kind::optional_operand, "SCRIPT", "A job script"});
  return {"plan", "Show what a job would copy where, and warn of mistakes; nothing is written",
          "  stagehand plan job.sh\n"
          "  stagehand plan --stage-in='*.in,data' --stage-out='*.nc'\n"
          "  stagehand plan --array=7 --json job.sh",
          parameters, dry_run};
}

}  // namespace stagehand::cli
