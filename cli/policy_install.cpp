// stagehand policy install: writes job_submit.lua.

#include "cli/command.hpp"
#include "cli/json.hpp"
#include "cli/policy/differences.hpp"
#include "cli/policy/installed.hpp"
#include "slurm/installed_policy.hpp"
#include "sys/dir.hpp"
#include "sys/messages.hpp"
#include "sys/path.hpp"

namespace stagehand::cli {
namespace {

// A script that lives on as the site script may go.
Result<> check_replaceable(const std::string& output, std::string_view site_script_source) {
  if (!info_of(output)) return {};
  if (!is_regular_file(output)) return fail("{} is not a regular file", output);
  const std::string present = TRY(read_file(output));
  if (is_policy_script(present) || trim(present).empty() || present == site_script_source)
    return {};
  return fail(
      "{} was not written by stagehand, and is left as it is. To keep its rules running, copy "
      "it to {}, set policy.site_script in stagehand.yaml to that path, and run this again",
      output, join_path(parent_path(output), "job_submit.site.lua"));
}

// A missing file means the defaults, but not to a site that has had other settings.
Result<> check_not_lost(const Config& config, const std::string& output) {
  if (info_of(config.path) || !is_policy_script(read_file(output).value_or(""))) return {};
  if (const auto was = installed_site(output); was && was->yaml.empty()) return {};
  return fail(
      "{} is missing, so {} is left as it is. Put the file back, or name it with --config; to go "
      "back to the default rules, make it an empty file",
      config.path, output);
}

void ask_if_reachable(PolicySite& site) {
  const auto asked = ask_about_cluster(site);
  if (asked) return;
  warn(text(
      "the script does not list the {} ({}). The audit timer adds them once Slurm answers; until "
      "then, {}",
      site.cluster ? "accounts and QOS" : "nodes and partitions", asked.error().message,
      site.cluster ? "an account does not include its children"
                   : "--mem=0 is above every memory maximum, and --exclusive does not count as "
                     "asking for GPUs"));
}

// Absolute, and through any link: a link into a site's configuration tree must stay one.
Result<std::string> output_path(const Call& call) {
  const std::string named =
      call.has("output") ? call.get("output") : policy_path(Environment::of_process());
  return real_path(named).value_or(join_path(TRY(working_directory()), named));
}

Result<int> install(const Call& call) {
  if (call.has("output") && call.get("output").empty())
    return wrong_call("--output needs a file name");
  const std::string output = TRY(output_path(call));
  PolicySite site = TRY(candidate_site(TRY(call.config()), output));
  ask_if_reachable(site);
  const SlurmSettings& controller = site.controller;
  const bool lua_is_off = !controller.empty() && !runs_lua(controller);
  TRY(check_replaceable(output, site.site_script_source));
  TRY(check_not_lost(site.config, output));
  const auto was = installed_site(output);
  const Strings changes = differences(was.value_or(PolicySite{}), site);
  for (const auto& warning : TRY(write_policy(site, output))) warn(warning);

  if (call.has("json")) {
    print_json({{"output", output},
                {"nodes", site.cluster ? Json(site.cluster->nodes.size()) : Json()},
                {"partitions", site.cluster ? Json(site.cluster->partitions.size()) : Json()},
                {"enabled", controller.empty() ? Json() : Json(!lua_is_off)},
                {"changes", changes}});
  } else {
    print_line(site.cluster ? text("Wrote {}, for {} in {}.", output,
                                   count_of(site.cluster->nodes.size(), "node"),
                                   count_of(site.cluster->partitions.size(), "partition"))
                            : text("Wrote {}.", output));
    for (const auto& change : changes) print_line("  " + change);
    if (was && changes.empty()) print_line("  The rules are the same as before.");
  }
  if (lua_is_off) {
    warn(text(
        "slurmctld does not run it yet: add {} to slurm.conf{}, and restart slurmctld",
        line_to_run_lua(controller),
        controller.get("JobSubmitPlugins").empty() ? "" : " in place of the line that is there"));
  }
  return kSuccess;
}

}  // namespace

Subcommand policy_install_command() {
  return {
      .name = "policy install",
      .summary = "Write job_submit.lua from the policy: section of stagehand.yaml",
      .examples =
          "  stagehand policy install\n"
          "  stagehand --config new.yaml policy install --output /tmp/job_submit.lua",
      .parameters = {{Parameter::Kind::value, "output",
                      "Where to write it (default: beside slurm.conf)", "FILE"},
                     json_flag()},
      .run = install,
  };
}

}  // namespace stagehand::cli
