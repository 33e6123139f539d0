// stagehand policy install: writes job_submit.lua.
#include <sys/stat.h>

#include <array>

#include "cli/command.hpp"
#include "cli/json.hpp"
#include "cli/policy/lua.hpp"
#include "cli/policy/script.hpp"
#include "slurm/installed_policy.hpp"
#include "sys/messages.hpp"
#include "sys/path.hpp"
#include "sys/replace_file.hpp"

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

std::optional<Cluster> cluster_if_reachable() {
  auto cluster = ask_cluster();
  if (cluster) return *std::move(cluster);
  warn(
      text("the nodes and partitions are not baked in ({}). Until this is run again with the "
           "controller up, --mem=0 is above every memory maximum, all of a job's tasks count as on "
           "its fewest nodes, and --exclusive does not count as asking for GPUs",
           cluster.error().message));
  return std::nullopt;
}

Result<> test_load(const PolicySite& site, std::string_view script, std::string_view plugin_path) {
  const auto warnings = run_lua(policy_trial(site, script), plugin_path);
  if (!warnings && warnings.error().code != ENOENT) {
    return within("nothing was written, since the script does not load", warnings.error());
  }
  if (!warnings) warn(text("the script is not test-loaded: {}", warnings.error().message));
  for (const auto& warning : split(warnings.value_or(""), "\n")) warn(warning);
  return {};
}

// slurmctld reloads the script only if its time, in whole seconds, is later than the last one's.
Result<> write_script(const std::string& output, std::string_view script) {
  const auto previous = info_of(output);
  const std::string name(base_name(output));
  const Dir directory = TRY(Dir::open(std::string(parent_path(output))));
  TRY(replace_file(directory, name, script, 0644, Durability::synced));
  if (!previous) return {};
  const int64_t earliest = previous->modified / kNanosecondsASecond + 1;
  if (TRY(directory.info(name)).modified / kNanosecondsASecond >= earliest) return {};
  const std::array<timespec, 2> times{{{0, UTIME_OMIT}, {earliest, 0}}};
  if (utimensat(directory.fd(), name.c_str(), times.data(), 0) != 0)
    return cannot("set the time of", output);
  return {};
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
  const Config config = TRY(call.config());
  std::optional<Cluster> cluster = cluster_if_reachable();
  const SlurmSettings controller =
      cluster ? ask_controller_settings().value_or(SlurmSettings{}) : SlurmSettings{};
  const bool lua_is_off = !controller.empty() && !runs_lua(controller);
  PolicySite site = TRY(policy_site(config, controller, output));
  site.cluster = std::move(cluster);
  TRY(check_replaceable(output, site.site_script_source));

  const std::string script = policy_script(site);
  TRY(test_load(site, script, controller.get("PluginDir")));
  TRY(write_script(output, script));

  if (call.has("json")) {
    print_json({{"output", output},
                {"nodes", site.cluster ? Json(site.cluster->nodes.size()) : Json()},
                {"partitions", site.cluster ? Json(site.cluster->partitions.size()) : Json()},
                {"enabled", controller.empty() ? Json() : Json(!lua_is_off)}});
  } else {
    print_line(site.cluster ? text("Wrote {}, for {} in {}.", output,
                                   count_of(site.cluster->nodes.size(), "node"),
                                   count_of(site.cluster->partitions.size(), "partition"))
                            : text("Wrote {}.", output));
  }
  if (lua_is_off) {
    warn(
        "slurmctld does not run it yet: add JobSubmitPlugins=lua to slurm.conf, and restart "
        "slurmctld");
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
