#include "spank/user_submit_checks.hpp"

#include <unistd.h>

#include <algorithm>

#include "plan/glob.hpp"
#include "plan/implied.hpp"
#include "plan/placeholders.hpp"
#include "plan/script.hpp"
#include "script/launchers.hpp"
#include "slurm/installed_policy.hpp"
#include "spank/user_invocation.hpp"
#include "sys/messages.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"

namespace stagehand::spank {
namespace {

// A search of a huge tree, or a slow file server, must not hold up a submission.
constexpr auto kSearchLimit = 2s;

bool depends_on_the_job(const std::string& pattern) {
  return std::ranges::any_of(placeholder_variables(pattern), [](const std::string& name) {
    return name.starts_with("SLURM") || name.starts_with("STAGE_");
  });
}

void warn_if_absent(const Spec& spec, const std::string& directory) {
  if (spec.has_flag("optional") || depends_on_the_job(spec.source)) return;
  const auto source = fill_placeholders(spec.source, Environment::of_process());
  if (source && holds(*source, "://")) return;
  const auto found =
      source.and_then([](const std::string& pattern) { return Glob::compile(pattern); })
          .and_then([&](const Glob& glob) { return glob.find(directory); });
  if (!found) {
    warn(text("input {}: {}", excerpt(spec.source), found.error().message));
  } else if (found->empty()) {
    warn(text("input {} matches nothing{} now; the job fails unless it exists by its start",
              excerpt(spec.source), spec.source.starts_with('/') ? "" : " in " + directory));
  }
}

Result<> check_nodes(const Plan& plan, const Invocation& invocation) {
  const NodeRequest nodes = nodes_asked(invocation.options);
  if (invocation.is_sure) TRY(check_node_count(plan, nodes.least));
  if ((nodes.may_be_more || nodes.least > 1) && plan.chdir != Chdir::each) {
    warn(
        text("the job starts in scratch, so it fails if Slurm gives it several nodes; add -N1, or "
             "else {}",
             kChdirRemedies));
  }
  return {};
}

// The options' variables take these words, but the options themselves take paths.
Result<> check_no_switch(const char* option, const Strings& paths, const std::string& directory) {
  for (const auto& path : paths) {
    if (has({"yes", "no", "true", "false", "on", "off"}, lower(path)) &&
        !is_directory(join_path(directory, path)))
      return fail(
          "--{0}={1}: there is no such directory; write --{0} alone, leave it out, or write "
          "--{0}=./{1}",
          option, path);
  }
  return {};
}

// The other jobs in the queue may be gone by the time that this one starts, so Slurm is not asked.
void preview_copy(const Plan& plan, const Invocation& invocation, const Settings& settings) {
  const bool has_file = !invocation.command.empty() && invocation.command[0].starts_with('/');
  const PreviewRequest request{encode_plan(plan).value_or(""), settings.config_path,
                               has_file ? invocation.command[0] : "", invocation.options,
                               invocation.command};
  const auto finished = run_command({.arguments = {settings.program, "node", "preview"},
                                     .input = encode_record(request),
                                     .limit = kSearchLimit});
  if (finished && finished->status == 0)
    best_effort(write_all(STDERR_FILENO, finished->errors, ""));
}

}  // namespace

void resolve_auto(Plan& plan, const Settings& settings) {
  const Invocation invocation = guess_invocation();
  const std::string typed = std::exchange(plan.gpu_auto, std::nullopt).value_or("");
  const auto ask = [&]() -> Result<> {
    Command command{{settings.program, "gpu-check", "--archs", "--"}, Environment::of_process()};
    command.environment->set("STAGEHAND_CONFIG", settings.config_path);
    const std::string path = unescape_pattern(TRY(fill_placeholders(typed, *command.environment)));
    const Strings asked =
        typed.empty() ? invocation.command : Strings{join_path(invocation.directory, path)};
    command.arguments.insert(command.arguments.end(), asked.begin(), asked.end());
    if (asked.empty()) command.arguments.pop_back();
    command.limit = 20s;
    command.directory = invocation.directory;
    const Finished finished = TRY(run_command(command));
    if (finished.status == 0) return apply_option(plan, "gpu-arch", finished.output);
    const std::string_view reason = trim(finished.errors);
    constexpr std::string_view label = "stagehand: error: ";
    return fail("{}", reason.substr(reason.starts_with(label) ? label.size() : 0));
  };
  if (const auto asked = ask(); !asked) {
    warn(text("--gpu-arch=auto restricts nothing: {}", asked.error().message));
  }
}

Result<> check_submission(const Plan& plan, const Settings& settings) {
  const Invocation invocation = guess_invocation();
  if (invocation.has_export_file) {
    return fail(
        "--export-file would drop the --stage-* and --gpu-* options; use --export, or give the "
        "options in that "
        "file as variables, such as STAGEHAND_STAGE_IN");
  }
  static bool told = false;
  if ((!plan.gpu_archs.empty() || plan.gpu_memory > 0) && !std::exchange(told, true) &&
      policy_is_absent(Environment::of_process())) {
    say("this cluster does not run the stagehand policy, so --gpu-arch and --gpu-mem only check "
        "the GPU "
        "that the job gets; choose one with --gres=gpu:TYPE:1 or --constraint");
  }
  // A heterogeneous job comes here once for each component.
  static std::vector<Spec> checked;
  std::vector<Spec> inputs = plan.inputs;
  std::erase_if(inputs, [](const Spec& spec) { return std::ranges::count(checked, spec) > 0; });
  checked = plan.inputs;
  if (!plan.scratch) return {};
  if (invocation.starts_no_shell) {
    warn(
        "with --no-shell the job's steps do not inherit the --stage-* options; give them to "
        "each srun");
  }
  const Environment environment = Environment::of_process();
  TRY(check_no_switch("stage", {plan.in_place.value_or("")}, invocation.directory));
  TRY(check_no_switch("stage-env", plan.environments.value_or(Strings{}), invocation.directory));
  static int parts = 0;
  if (++parts == 1 && plan.has_view() && invocation.is_batch)
    preview_copy(plan, invocation, settings);
  const bool starts_inside = parts == 1 && plan.starts_in_scratch();
  if (starts_inside) TRY(check_nodes(plan, invocation));
  const PathHints path_hints =
      starts_inside && is_shell_script(invocation.script)
          ? path_hints_in(invocation.script, environment, invocation.directory)
          : PathHints{};
  if (invocation.is_sure) TRY(check_stays_inside(path_hints));
  if (inputs.empty() && path_hints.paths.empty()) return {};
  best_effort(run_forked(
      [&]() -> Result<std::string> {
        for (const auto& spec : inputs) warn_if_absent(spec, invocation.directory);
        const Strings large =
            implied_inputs(path_hints, plan, environment, invocation.directory).too_large;
        if (!large.empty()) warn(too_large_to_stage(large));
        return "";
      },
      kSearchLimit));
  return {};
}

}  // namespace stagehand::spank
