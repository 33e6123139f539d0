// stagehand run: the same staging, with no plugin.
#include "cli/command.hpp"
#include "cli/interrupt.hpp"
#include "cli/job_options.hpp"
#include "job/standalone.hpp"

namespace stagehand::cli {
namespace {

Result<int> stage_and_run(const Call& call) {
  if (!call.has("COMMAND"))
    return wrong_call(
        "give the command after --, as in: stagehand run --stage-in=data -- ./program");
  Plan plan;
  const auto read = apply_environment(plan, Environment::of_process())
                        .and_then([&] { return apply_job_options(plan, call); })
                        .and_then([&] { return encode_plan(plan); });
  if (!read) return wrong_call(read.error().message);
  run_standalone(plan, call.all("COMMAND"), TRY(call.config()), TRY(own_programs()),
                 catch_interruptions());
}

}  // namespace

Subcommand run_command_alone() {
  std::vector<Parameter> parameters = job_parameters();
  parameters.push_back(
      {Parameter::Kind::operands, "COMMAND", "After --, the command and its arguments"});
  return {"run",
          "Stage and run a command with no plugin: under plain Slurm, PBS Pro, or no scheduler",
          "  stagehand run --stage-in='*.in,*.prmtop' -- pmemd.cuda -O -i md.in\n"
          "  stagehand run --stage-in=data::cache --stage-checkpoint='*.pt' -- python train.py",
          std::move(parameters), stage_and_run};
}

}  // namespace stagehand::cli
