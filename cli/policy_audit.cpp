// stagehand policy audit and waive: arrays whose throttle was raised after submission.
#include <unistd.h>

#include "cli/command.hpp"
#include "cli/json.hpp"
#include "cli/policy/installed.hpp"
#include "cli/policy/lua.hpp"
#include "slurm/installed_policy.hpp"
#include "slurm/slurm_command.hpp"
#include "sys/messages.hpp"

namespace stagehand::cli {
namespace {

using Limits = std::map<std::string, int64_t>;

// The array rule itself decides, so that the audit and the hook cannot disagree.
Result<Limits> limits_passed(const PolicySite& site, const std::vector<QueuedArray>& arrays,
                             std::string_view plugin_path) {
  Limits limits;
  if (arrays.empty()) return limits;
  for (const auto& line : split(TRY(run_lua(policy_audit(site, arrays), plugin_path)), "\n")) {
    const Strings words = split(line, " ");
    const int64_t limit = to_integer(words.back()).value_or(1);
    int64_t& lowest = limits.try_emplace(words[0], limit).first->second;
    lowest = std::min(lowest, limit);
  }
  return limits;
}

Result<int> audit(const Call& call) {
  const std::string path = policy_path(Environment::of_process());
  PolicySite site = TRY(installed_site(path));
  TRY(ask_about_cluster(site));
  const auto refreshed = call.has("fix") ? refresh_policy(site, path) : false;
  if (!refreshed)
    warn("the policy could not be updated with the current nodes and accounts: " +
         refreshed.error().message);
  if (refreshed.value_or(false))
    tell_syslog(Urgency::routine,
                text("the cluster has changed, and {} has been written again", path));
  if (geteuid() != 0)
    warn("only root can tell which arrays copy files, so max_running_staging is not checked");
  const std::string plugin_path = site.controller.get("PluginDir");
  std::vector<QueuedArray> arrays = TRY(ask_arrays());
  const Limits suspects = TRY(limits_passed(site, arrays, plugin_path));
  std::erase_if(arrays, [&](QueuedArray& array) {
    return !suspects.contains(array.id) || !confirm_array(array);
  });
  Limits limits = TRY(limits_passed(site, arrays, plugin_path));

  Json found = Json::array();
  bool all_fixed = true;
  for (const auto& array : arrays) {
    const auto entry = limits.extract(array.id);
    if (!entry) continue;
    const int64_t limit = entry.mapped();
    const auto fixed =
        !array.waits
            ? fail("they have all started, so cancel some, or run: stagehand policy waive {}",
                   array.id)
        : call.has("fix") ? set_throttle(array, limit)
                          : fail("to put it back, add --fix");
    const std::string line = text("array {} of {} has {}, and the limit is %{}: {}", array.id,
                                  array.request.at("user_name"),
                                  !array.waits          ? count_of(array.tasks, "running task")
                                  : array.throttle == 0 ? "no throttle"
                                                        : text("%{}", array.throttle),
                                  limit, fixed ? "put back" : fixed.error().message);
    if (fixed) tell_syslog(Urgency::routine, line);
    if (!call.has("json")) print_line(line);
    all_fixed = all_fixed && fixed;
    found.push_back({{"job", array.id},
                     {"user", array.request.at("user_name")},
                     {"throttle", array.throttle},
                     {"limit", limit},
                     {"fixed", fixed.has_value()}});
  }
  if (call.has("json")) print_json({{"arrays", found}});
  if (!call.has("json") && found.empty()) print_line("Every array is within its limit.");
  return all_fixed ? kSuccess : kFailure;
}

Result<int> waive(const Call& call) {
  const std::string job = call.get("JOB");
  if (const auto checked = check_job_id(job); !checked) return wrong_call(checked.error().message);
  if (geteuid() != 0) return fail("only root can exempt a job");
  TRY(waive_job(job));
  tell_syslog(Urgency::routine, text("job {} is exempt from the policy", job));
  if (call.has("json")) print_json({{"job", job}});
  if (!call.has("json"))
    print_line(text("The audit leaves job {} alone, and the policy accepts its updates.", job));
  return kSuccess;
}

}  // namespace

Subcommand policy_waive_command() {
  return {"policy waive",
          "Exempt one queued job or array from the policy",
          "  stagehand policy waive 1234",
          {{Parameter::Kind::operand, "JOB", "Its id"}, json_flag()},
          waive};
}

Subcommand policy_audit_command() {
  return {
      .name = "policy audit",
      .summary = "Find arrays whose throttle was raised after submission",
      .examples = "  stagehand policy audit --fix",
      .parameters = {{Parameter::Kind::flag, "fix",
                      "Put their throttles back, and tell the policy of new nodes and accounts"},
                     json_flag()},
      .run = audit};
}

}  // namespace stagehand::cli
