// stagehand get and put: staging from inside a job, for names that are known only then.
#include <unistd.h>

#include <algorithm>

#include "cli/command.hpp"
#include "cli/interrupt.hpp"
#include "cli/json.hpp"
#include "job/messages.hpp"
#include "job/variables.hpp"
#include "job/view/control.hpp"
#include "slurm/slurm_command.hpp"
#include "stage/checkpoint/resume.hpp"
#include "stage/in/stage_in.hpp"
#include "stage/migration.hpp"
#include "store/task_request.hpp"
#include "sys/messages.hpp"
#include "sys/process.hpp"

namespace stagehand::cli {
namespace {

using Kind = Parameter::Kind;
using Action = Result<int> (*)(const Call&, const Job&, const std::vector<Spec>&,
                               const Environment&);

Strings words_of(const Call& call, const std::string& name) {
  Strings words{name};
  for (const std::string flag : {"at-exit", "json"}) {
    if (call.has(flag)) words.push_back("--" + flag);
  }
  words.emplace_back("--");
  for (const auto& spec : call.all("SPEC")) words.push_back(spec);
  return words;
}

// The shell of a plain salloc is on no node, so the command is run on each of them.
Result<int> run_on_nodes(const Call& call, const std::string& name,
                         const Environment& environment) {
  if (!environment.find("SLURM_JOB_ID") ||
      !decode_plan(environment.get(variable::kPlan)).value_or(Plan{}).scratch) {
    return fail("'{}' works inside a job that has a scratch; submit it with --stage-scratch", name);
  }
  const std::string nodes = environment.find("SLURM_JOB_NUM_NODES").value_or("1");
  const std::string self = TRY(real_path("/proc/self/exe"));
  Strings command{slurm_program("srun"), "--overlap",           "--nodes=" + nodes,
                  "--ntasks=" + nodes,   "--ntasks-per-node=1", self};
  for (auto& word : words_of(call, name)) command.push_back(std::move(word));
  return run_attached(command, environment);
}

Result<int> in_job(const Call& call, Direction direction, Action action) {
  std::vector<Spec> specs;
  for (const auto& typed : call.all("SPEC")) {
    const auto parsed = parse_specs(typed, direction);
    if (!parsed) return wrong_call(text("{}: {}", excerpt(typed), parsed.error().message));
    specs.insert(specs.end(), parsed->begin(), parsed->end());
  }
  if (specs.empty() && (direction == Direction::in || call.has("at-exit"))) {
    return wrong_call("name at least one SRC[:DEST[:FLAGS]]");
  }
  const Environment environment = Environment::of_process();
  const auto path = environment.find(variable::kWorkspace);
  const std::string name = direction == Direction::in ? "get" : "put";
  if (!path) return run_on_nodes(call, name, environment);
  if (environment.find(variable::kControl))
    return run_outside_view(words_of(call, name), environment);
  Workspace workspace = TRY(Workspace::open(std::string(parent_path(*path))));
  const Fd lock = TRY(workspace.lock());
  TRY(workspace.load());
  // Where the job runs unstaged, its files are in their places already.
  if (workspace.context.plan.in_place && !workspace.context.layout.is_in_place()) {
    if (std::ranges::all_of(specs, [](const Spec& spec) {
          return spec.destination.empty() && !leaves_directory(spec.source);
        }))
      return kSuccess;
    return fail(
        "this job runs unstaged, so '{}' has no scratch to use; copy the files with 'stagehand "
        "copy'",
        name);
  }
  remember_variables(workspace.context, specs, environment);
  // The job goes on with its staging though the site's file has been broken since it started.
  const Config config = call.config().value_or(Config{});
  return action(call, {workspace, config, catch_interruptions()}, specs, environment);
}

Result<int> get(const Call& call, const Job& job, const std::vector<Spec>& specs,
                const Environment& environment) {
  const auto start = Clock::now();
  TRY(migrate_records(job.workspace, Destinations::ask));
  const Staged staged = TRY(stage_inputs(job, specs, environment, Safety::whole));
  if (call.has("json")) {
    print_json({{"files", staged.all.files},
                {"bytes", staged.all.bytes},
                {"seconds", seconds_since(start)}});
  } else {
    say(opening_line(job.context(), staged, seconds_since(start)));
  }
  return kSuccess;
}

// Their variables are filled in now, since the script may give them other values later.
Result<> remember(const Job& job, std::vector<Spec> Context::* list, const std::vector<Spec>& specs,
                  const Environment& environment) {
  std::vector<Spec>& known = job.workspace.context.*list;
  for (const auto& spec : specs) {
    const Spec filled = TRY(settled_spec(spec, places_of(job.workspace, environment)));
    if (std::ranges::count(known, filled) == 0) known.push_back(filled);
  }
  return job.workspace.save();
}

Result<int> put_at_exit(const Job& job, const std::vector<Spec>& specs,
                        const Environment& environment) {
  // A script that ignores the error below still gets its files after an ordinary end.
  TRY(remember(job, &Context::at_exit, specs, environment));
  const Layout& layout = job.context().layout;
  if (!layout.is_emptied) return kSuccess;
  return fail(
      "{} is emptied if the job is killed or the node reboots, so it cannot keep results; name "
      "them in --stage-out, or run 'stagehand put --at-exit' from the job's script itself",
      layout.scratch);
}

Result<int> put(const Call& call, const Job& job, const std::vector<Spec>& specs,
                const Environment& environment) {
  if (call.has("at-exit")) return put_at_exit(job, specs, environment);
  DeliveryRule rule = specs.empty() ? final_rule(job.context(), Verify::index, Unlisted::ignore)
                                    : DeliveryRule{.specs = specs, .environment = &environment};
  rule.job_is_running = true;
  Delivery delivery = deliver(job, rule);
  if (delivery.returned.files > 0) {
    best_effort(publish_resume_list(job.workspace));
    best_effort(remember(job, &Context::put, specs, environment));
  }
  // The job's own results may be yet to come.
  for (const auto& pattern : specs.empty() ? Strings{} : delivery.unmatched) {
    delivery.problems.add(
        Error{text("{} matches nothing in {}", excerpt(pattern), job.context().layout.scratch)});
  }
  for (const auto& note : delivery.notes) say(note);
  if (delivery.busy) warn("a checkpoint was not copied, because the job is still writing it");
  for (const auto& error : delivery.problems.first) complain(error.message);
  if (call.has("json")) {
    print_json({{"files", delivery.returned.files},
                {"bytes", delivery.returned.bytes},
                {"seconds", delivery.seconds},
                {"failures", delivery.problems.count}});
  } else if (delivery.returned.files > 0) {
    say(closing_line(job.context(), delivery));
  } else if (delivery.problems.count == 0) {
    say("nothing new to return");
  }
  return delivery.problems.count == 0 ? kSuccess : kFailure;
}

}  // namespace

Subcommand get_command() {
  return {"get",
          "In a job: bring more inputs into scratch now",
          "  stagehand get \"samples/$sample.fastq\" /refs/genome::cache",
          {{Kind::operands, "SPEC", "SRC[:DEST[:FLAGS]], as for --stage-in"}, json_flag()},
          [](const Call& call) { return in_job(call, Direction::in, get); }};
}

Subcommand put_command() {
  return {"put",
          "In a job: return results now, or add to what returns at the end",
          "  stagehand put\n  stagehand put 'plots/*.png'\n  stagehand put --at-exit "
          "\"$sample.bam:aligned/\"",
          {{Kind::operands, "SPEC",
            "SRC[:DEST[:FLAGS]], as for --stage-out; default: all that the job returns"},
           {Kind::flag, "at-exit", "Return them when the job ends, however it does"},
           json_flag()},
          [](const Call& call) { return in_job(call, Direction::out, put); }};
}

}  // namespace stagehand::cli
